alter table customers drop column name;
alter table customers add column full_name text;
