"""Reading and measuring the replies to a case that offers actions, whatever those actions are."""
