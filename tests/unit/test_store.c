#include "fs/base/io.h"
#include "fs/store/record.h"
#include "fs/store/upkeep.h"
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <stdio.h>

TestSuite(store, .init = fixture_start, .fini = fixture_stop);

static int open_in_store(const char *name)
{
    AUTO_BUF struct buf path = {0};
    MUST(buf_printf(&path, "%s/%s", fixture.store_path, name));
    return MUST(open(path.data, O_RDWR | O_CLOEXEC));
}

static off_t pack_size(void)
{
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    return lseek(pack, 0, SEEK_END);
}

static void set(const char *key, const char *value)
{
    AUTO_BUF struct buf batch = {0};
    MUST(value ? batch_put(&batch, key, value, strlen(value)) : batch_delete(&batch, key));
    MUST(store_apply(fixture.store, &batch));
}

static int describe_entry(void *text, const struct change *entry)
{
    return buf_printf(text, "%s=%s ", entry->key, entry->value);
}

static void expect_entries(const char *prefix, const char *expected)
{
    AUTO_BUF struct buf text = {0};
    MUST(store_scan(fixture.store, prefix, describe_entry, &text));
    cr_assert_str_eq(buf_text(&text), expected);
}

/* Leaves only the log, as if no checkpoint had ever happened. */
static void close_and_lose_index(void)
{
    fixture_close_store();
    AUTO_CLOSE int index = open_in_store("index.mdb");
    MUST(ftruncate(index, 0));
}

Test(store, an_object_is_named_by_the_sha256_of_its_type_and_bytes)
{
    struct hash name;
    MUST(store_put(fixture.store, OBJECT_DATA, "", 0, &name));
    cr_assert_arr_eq(name.bytes, "\x4b\xf5\x12\x2f\x34\x45\x54\xc5", 8);
    char out[1];
    cr_assert_eq(store_get(fixture.store, OBJECT_NODE, &name, out, sizeof(out)), -EBADMSG);
}

Test(store, equal_objects_are_stored_once_and_compressed)
{
    static const char zeroes[OBJECT_MAX];
    struct hash name;
    MUST(store_put(fixture.store, OBJECT_DATA, zeroes, sizeof(zeroes), &name));
    off_t size = pack_size();
    MUST(store_checkpoint(fixture.store));
    MUST(store_put(fixture.store, OBJECT_DATA, zeroes, sizeof(zeroes), &name));
    cr_assert_eq(pack_size(), size);
    cr_assert_lt(size, 200);
}

Test(store, objects_survive_reopening_across_packs)
{
    static char bytes[OBJECT_MAX], out[OBJECT_MAX];
    static struct hash names[1100];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        seed_random(i << 32);
        fill_random(bytes, sizeof(bytes));
        MUST(store_put(fixture.store, OBJECT_DATA, bytes, sizeof(bytes) - i, &names[i]));
    }
    close(open_in_store("packs/00000002.pack"));
    close_and_lose_index();
    fixture_open_store();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        seed_random(i << 32);
        fill_random(bytes, sizeof(bytes));
        size_t length =
            (size_t)MUST(store_get(fixture.store, OBJECT_DATA, &names[i], out, sizeof(out)));
        CHECK(length == sizeof(bytes) - i && memcmp(out, bytes, length) == 0, "object %zu", i);
    }
}

Test(store, any_flipped_bit_gives_an_error_and_never_wrong_bytes)
{
    const char text[] =
        "a line that repeats, a line that repeats, a line that repeats, a line that repeats";
    struct hash name;
    char out[sizeof(text)];
    MUST(store_put(fixture.store, OBJECT_DATA, text, sizeof(text), &name));
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    for (uint64_t bit = 0, bits = 8 * (uint64_t)pack_size(); bit < bits; bit++) {
        uint8_t byte;
        MUST(pread_full(pack, &byte, 1, bit / 8));
        MUST(pwrite_all(pack, &(uint8_t){byte ^ 1 << bit % 8}, 1, bit / 8));
        CHECK(store_get(fixture.store, OBJECT_DATA, &name, out, sizeof(out)) == -EBADMSG, "bit %d",
              (int)bit);
        MUST(pwrite_all(pack, &byte, 1, bit / 8));
    }
    cr_assert_eq(store_get(fixture.store, OBJECT_DATA, &name, out, sizeof(out)), sizeof(text));
}

Test(store, a_scan_merges_the_index_with_what_is_pending)
{
    set("a/1", "old");
    set("a/2", "doomed");
    set("a/4", "kept");
    set("b/1", "other");
    MUST(store_checkpoint(fixture.store));
    set("a/1", "new");
    set("a/2", NULL);
    set("a/3", "added");
    expect_entries("a/", "a/1=new a/3=added a/4=kept ");
    AUTO_BUF struct buf value = {0};
    cr_assert_eq(store_lookup(fixture.store, "a/2", &value), -ENOENT);
    fixture_close_store();
    fixture_open_store();
    expect_entries("", "a/1=new a/3=added a/4=kept b/1=other ");
}

Test(store, recovery_keeps_the_records_before_a_torn_one_and_goes_on_from_there)
{
    set("first", "1");
    set("second", "2");
    close_and_lose_index();
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    MUST(ftruncate(pack, pack_size() - 1));
    fixture_open_store();
    expect_entries("", "first=1 ");
    set("third", "3");
    close_and_lose_index();
    fixture_open_store();
    expect_entries("", "first=1 third=3 ");
}

Test(store, small_syncs_overwrite_padding_which_recovery_and_closing_cut_off)
{
    for (int i = 0; i < 8; i++) {
        set("early", "1");
        MUST(store_sync(fixture.store));
    }
    off_t padded = pack_size();
    set("late", "2");
    uint64_t size;
    MUST(store_size(fixture.store, &size));
    cr_assert_eq(pack_size(), padded);
    cr_assert_lt(size, 1000);
    close_and_lose_index();
    cr_assert_eq(pack_size(), size);

    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    MUST(ftruncate(pack, padded)); /* as a crash leaves it */
    fixture_open_store();
    set("later", "3");
    close_and_lose_index();
    fixture_open_store();
    expect_entries("", "early=1 late=2 later=3 ");
}

Test(store, a_neighbor_that_has_rotted_gives_way_to_the_copy_that_the_index_names)
{
    struct hash first, second;
    char out[8];
    MUST(store_put(fixture.store, OBJECT_DATA, "first", 5, &first));
    MUST(store_put(fixture.store, OBJECT_DATA, "second", 6, &second));
    MUST(store_read(fixture.store, OBJECT_DATA, &first, out, sizeof(out)));
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    MUST(pwrite_all(pack, "X", 1, (uint64_t)pack_size() - 1));
    cr_assert_eq(store_read(fixture.store, OBJECT_DATA, &second, out, sizeof(out)), -EBADMSG);
    MUST(store_put(fixture.store, OBJECT_DATA, "second", 6, &second));
    cr_assert_eq(store_read(fixture.store, OBJECT_DATA, &second, out, sizeof(out)), 6);
    cr_assert_arr_eq(out, "second", 6);
}

Test(store, a_copy_of_a_record_is_no_record)
{
    set("key", "old");
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    AUTO_BUF struct buf record = {0};
    MUST(read_rest(pack, &record));
    set("key", "new");
    close_and_lose_index();
    MUST(pwrite_all(pack, record.data, record.length, (uint64_t)pack_size()));
    fixture_open_store();
    expect_entries("", "key=new ");
}

Test(store, the_index_grows_by_itself)
{
    static char value[MIB];
    for (int i = 0; i < 70; i++) {
        char key[16];
        snprintf(key, sizeof(key), "%d", i);
        AUTO_BUF struct buf batch = {0};
        MUST(batch_put(&batch, key, value, sizeof(value)));
        MUST(store_apply(fixture.store, &batch));
    }
    MUST(store_checkpoint(fixture.store));
    AUTO_CLOSE int index = open_in_store("index.mdb");
    cr_assert_gt(lseek(index, 0, SEEK_END), 70 * (off_t)MIB);
}

Test(store, a_newer_format_is_refused)
{
    fixture_close_store();
    AUTO_CLOSE int format = open_in_store("format");
    MUST(pwrite_all(format, "\x02", 1, 8));
    struct error error;
    cr_assert_eq(store_open(fixture.store_path, &fixture.store, &error), -ENOTSUP);
    cr_assert_not_null(strstr(error.message, "has format 2"));
}

Test(store, a_whole_record_of_an_unknown_type_is_refused_and_not_cut_off)
{
    set("key", "value");
    close_and_lose_index();
    AUTO_CLOSE int pack = open_in_store("packs/00000001.pack");
    AUTO_BUF struct buf record = {0};
    MUST(read_rest(pack, &record));
    record.data[14] = RECORD_BATCH + 1;
    record_stamp(record.data, record.length, UINT64_C(1) << 32);
    MUST(pwrite_all(pack, record.data, record.length, 0));
    struct error error;
    cr_assert_eq(store_open(fixture.store_path, &fixture.store, &error), -ENOTSUP);
    cr_assert_not_null(strstr(error.message, "a later format"));
    cr_assert_eq(pack_size(), (off_t)record.length);
}

static int count_entry(void *count, const struct change *entry)
{
    (void)entry;
    ++*(unsigned *)count;
    return 0;
}

/* The first key of each leaf but the first stands in the page above too, with no value after it. */
static void rot_the_keys_above_the_leaves(void)
{
    AUTO_CLOSE int index = open_in_store("index.mdb");
    AUTO_BUF struct buf bytes = {0};
    MUST(read_rest(index, &bytes));
    for (size_t at = 0; at + 12 < bytes.length; at++)
        if (memcmp(bytes.data + at, "snapshot", 8) == 0 && bytes.data[at + 12] != '=')
            MUST(pwrite_all(index, "r", 1, at));
}

Test(store, an_index_that_hides_entries_from_a_search_stops_a_collection_and_is_repaired)
{
    const unsigned entries = 2000;
    for (unsigned i = 0; i < entries; i++) {
        char key[16];
        snprintf(key, sizeof(key), "snapshot%04u", i);
        set(key, "=value");
    }
    fixture_close_store();
    rot_the_keys_above_the_leaves();
    fixture_open_store();
    unsigned misled = 0, repaired = 0;
    MUST(store_scan(fixture.store, "snapshot", count_entry, &misled));
    cr_assert_lt(misled, entries);
    cr_assert_eq(store_collect_begin(fixture.store), -EBADMSG);
    MUST(store_repair(fixture.store));
    MUST(store_scan(fixture.store, "snapshot", count_entry, &repaired));
    cr_assert_eq(repaired, entries);
}
