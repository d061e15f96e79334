"""After the migration, each customer has a full_name."""

import json
import sys
from urllib.request import urlopen

names = [row.get("full_name") for row in json.load(urlopen("http://127.0.0.1:8000"))]
if names != ["Ada", "Grace"]:
    sys.exit(f"the names are {names}")
