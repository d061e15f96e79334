create table if not exists customers as
    select * from (values (1, 'Ada'), (2, 'Grace')) as first (id, name);
