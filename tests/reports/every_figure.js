// Follows each figure of a page that says "N of M", and returns those that opened other rows than they count.
async () => {
  const after = (action) =>
    new Promise((resolve) => {
      new MutationObserver((_, observer) => (observer.disconnect(), resolve())).observe(document.getElementById("replies"), { childList: true });
      action();
    });
  const numberIn = (selector) => Number(document.querySelector(selector).textContent.replace(/\D/g, ""));
  const figures = [...document.querySelectorAll("a.figures")].filter((link) => /measure=.*counted=(yes|no)/.test(link.hash));
  const wrong = [];
  for (const link of new Map(figures.map((each) => [each.hash, each])).values()) {
    const [count, n] = link.textContent.match(/(\d+) of (\d+)/).slice(1).map(Number);
    await after(() => link.click());
    const [yes, no, all, opened] = ["#tab-yes", "#tab-no", "#tab-", "#replies h1"].map(numberIn);
    // A score of skill keeps its failures in the denominator.
    if (yes !== count || opened !== (count || no) || ![yes + no, all].includes(n)) wrong.push(link.hash);
  }
  await after(() => document.querySelector(".rows a").click());
  const conversations = document.querySelectorAll(".conversation").length;
  await after(() => history.back());
  return { figures: figures.length, wrong, conversations, isBack: Boolean(document.querySelector(".rows")) };
}
