-- The workload of blocks.sql, for MySQL. An empty line parts its statements.
--
--   call load_blocks(5000000);
--   call edit_blocks(2000000, 0.8);

create table blocks (
  id          binary(16) primary key,
  space_id    binary(16) not null,
  parent_id   binary(16),
  type        varchar(20) not null,
  title       text,
  properties  json,
  permissions json,
  version     bigint not null,
  alive       boolean not null,
  created_at  timestamp(6) not null,
  edited_at   timestamp(6) not null
);

-- The highest number of a block, and how many rows the edits have changed.
create table counters (top bigint not null, changed bigint not null);

-- Makes the blocks whose numbers `numbers` gives as n. It fills pages in the order of the key.
create procedure add_blocks(numbers text)
begin
  set @statement = concat("
    insert into blocks
    select id, unhex(left(sha2(concat('space', (n - 1) div 10000), 256), 32)),
           if((n - 1) % 10000 > 0,
              unhex(left(sha2(concat('block', n - 1 - floor(rand() * 0.5 * ((n - 1) % 10000))), 256), 32)),
              null),
           elt(1 + n % 6, 'text', 'page', 'heading', 'todo', 'image', 'row'),
           concat('Notes on ', left(sha2(concat('title', n), 256), 32)),
           json_object('color', n % 9, 'text', insert(sha2(n, 256), 33, 0, ' and then '),
                       'tags', json_array(concat('t', n % 50), concat('t', n % 7))),
           if((n - 1) % 10000 = 0 or n % 97 = 0, json_array(concat('user:', n % 1013)), null),
           1, true, timestamp '2026-01-01 00:00:00' + interval n second,
           timestamp '2026-01-01 00:00:00' + interval n second
    from (select n, unhex(left(sha2(concat('block', n), 256), 32)) as id
          from (", numbers, ") numbers order by id limit 1000000000) keyed");
  prepare adding from @statement;
  execute adding;
end;

create procedure load_blocks(row_count bigint)
begin
  set cte_max_recursion_depth = row_count;
  call add_blocks(concat('with recursive s (n) as (select 1 union all select n + 1 from s where n < ',
                         row_count, ') select n from s'));
  insert into counters values (row_count, 0);
end;

create procedure edit_blocks(change_count bigint, hot_share double)
begin
  declare highest, changes bigint;
  declare targets text;
  select top, changed into highest, changes from counters;
  set group_concat_max_len = 65536;
  while change_count > 0 do
    with recursive s (i) as (select 1 union all select i + 1 from s where i < 92)
    select group_concat(concat('0x', left(sha2(concat('block',
             highest - floor(rand() * highest * if(rand() < hot_share, 0.1, 1))), 256), 32)))
    into targets from s;
    start transaction;
    set @statement = concat("update blocks set title = concat('Edited ', left(sha2(rand(), 256), 32)),
                               version = version + 1, edited_at = now(6)
                             where id in (", substring_index(targets, ',', 90), ')');
    prepare editing from @statement;
    execute editing;
    set changes = changes + row_count();
    set @statement = concat('delete from blocks where id in (', substring_index(targets, ',', -2), ')');
    prepare editing from @statement;
    execute editing;
    set changes = changes + row_count() + 8;
    call add_blocks(concat('with recursive s (n) as (select ', highest + 1,
                           ' union all select n + 1 from s where n < ', highest + 8, ') select n from s'));
    commit;
    set highest = highest + 8, change_count = change_count - 100;
  end while;
  update counters set top = highest, changed = changes;
end;
