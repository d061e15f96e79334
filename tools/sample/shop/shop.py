"""Answers every request with the shop's customers."""

import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

QUERY = "select jsonb_agg(customers order by id) from customers"


class Customers(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        rows = subprocess.run(["psql", "-Atc", QUERY], capture_output=True, check=True).stdout
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(rows)


HTTPServer(("127.0.0.1", 8000), Customers).serve_forever()
