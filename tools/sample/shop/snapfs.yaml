setup: test -d ~/db || initdb --no-sync --locale=C --auth=trust ~/db
test: psql -q -v ON_ERROR_STOP=1 -f migration.sql && python3 -B test_shop.py
protect: [test_shop.py]
environment: {PGHOST: /run, PGDATABASE: postgres}
services:
  db:
    command: postgres -D ~/db -k /run
    ready: pg_isready
  schema:
    command: psql -q -v ON_ERROR_STOP=1 -f schema.sql
    depends_on: [db]
  web:
    command: python3 -B shop.py
    depends_on:
      schema: {condition: service_completed_successfully}
    ports: ["0:8000"]
    ready: 8000
