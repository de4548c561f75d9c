"""What a page holds. Its conversations are compressed, so a test that looks for a leak must unpack them."""

import base64
import re
import zlib


def unpacked(path):
    """A file's bytes, followed by those of any conversations in it."""
    data = path.read_bytes()
    packed = re.findall(rb'<script type="text/plain" id="[\w-]+">(.*?)</script>', data)
    return b"\n".join([data, *(zlib.decompress(base64.b64decode(each)) for each in packed)])
