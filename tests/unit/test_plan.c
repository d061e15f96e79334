/* What is decided about a run or a name before anything is started. */
#include "fs/image/config.h"
#include "snapd/catalog/names.h"
#include "snapd/runs/layout.h"
#include "snapd/sandbox/environment.h"
#include "snapd/workspace/refs.h"
#include "tests/unit/fixture.h"

static void expect_layout(const char *origin, const char *home, const char *expected)
{
    AUTO_LAYOUT struct layout layout = {0};
    AUTO_BUF struct buf text = {0};
    MUST(layout_plan(origin, home, &layout));
    for (size_t i = 0; i < layout.count; i++)
        MUST(buf_printf(&text, "%s%s ", user_path_prefix(layout.areas[i].area),
                        layout.areas[i].target.data));
    cr_expect_str_eq(text.data, expected);
}

Test(plan, areas_are_mounted_outermost_first_and_never_over_the_project)
{
    expect_layout("/home/u/code", "/home/u/", "tmp:/tmp home:/home/u /home/u/code ");
    expect_layout("/home/u", "/home/u", "tmp:/tmp /home/u ");
    expect_layout("/tmp", "/tmp/home", "/tmp ");
    expect_layout("/srv/x", "/tmp", "tmp:/tmp /srv/x ");
}

Test(plan, the_environment_keeps_only_what_is_allowed_or_named)
{
    char *caller[] = {"PATH=/p",  "TOKEN=secret", "HOME=/h", "WANTED=1",
                      "LC_ALL=C", "LD_PRELOAD=x", NULL};
    char *settings[] = {"WANTED", "UNSET", "A=b=c", "LC_ALL=", NULL};
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf text = {0};
    MUST(environment_build(caller, settings, &env));
    strings_sort(&env);
    ARRAY_EACH (variable, &env)
        MUST(buf_printf(&text, "%s ", *variable));
    cr_assert_str_eq(text.data, "A=b=c HOME=/h LC_ALL= PATH=/p USER=user WANTED=1 ");
}

Test(plan, a_home_that_would_cover_the_system_is_replaced)
{
    static char *const homes[] = {"HOME=/",        "HOME=//.",       "HOME=/usr",
                                  "HOME=relative", "HOME=/a/../etc", "HOME=/a\nroot"};
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        cr_expect_str_eq(environment_identity((char *[]){homes[i], NULL}).home, "/home/user", "%s",
                         homes[i]);
}

Test(plan, any_directory_gives_a_valid_name)
{
    static const char *const cases[][2] = {{"/x/my-app.v2", "my-app.v2"},
                                           {"/x/My Project (1)", "My-Project-1"},
                                           {"/x/.config", "config"},
                                           {"/x/日本", "project"},
                                           {"/x/r2", "r2_"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf name = {0};
        struct error error;
        MUST(name_from_path(cases[i][0], &name));
        cr_expect_str_eq(name.data, cases[i][1]);
        cr_expect_eq(name_check(name.data, &error), 0);
    }
}

Test(plan, paths_are_read_as_people_type_them)
{
    static const char *const cases[][2] = {
        {"./a//b/", "a/b"},  {".", ""},          {"a/../b", "b"}, {"home:.bashrc", "home:.bashrc"},
        {"tmp:/x", "tmp:x"}, {"/origin/a", "a"}, {"..", NULL},    {"/origin2/a", NULL},
        {"", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf storage = {0}, text = {0};
        struct tree_path where;
        struct error error;
        int r = user_path_parse(cases[i][0], "/origin", &storage, &where, &error);
        cr_assert_eq(r == 0, cases[i][1] != NULL, "%s", cases[i][0]);
        if (r == 0 && buf_printf(&text, "%s%s", user_path_prefix(where.area), where.path) == 0)
            cr_expect_str_eq(text.data, cases[i][1]);
    }
}

/* Semicolons stand for NULs. */
static int decode_settings(const char *text)
{
    AUTO_BUF struct buf bytes = {0};
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    for (; *text; text++)
        MUST(buf_add(&bytes, *text == ';' ? "" : text, 1));
    return image_config_decode(&bytes, &config);
}

Test(plan, settings_of_an_image_that_no_import_would_write_are_refused)
{
    static const char *const refused[] = {"",
                                          "project=/;",
                                          "project=p;",
                                          "project=/a/../..;",
                                          "project=/a//b;",
                                          "project=/proc/1;",
                                          "project=/p;project=/q;",
                                          "project=/p;home=/dev;",
                                          "project=/p;workdir=w;",
                                          "project=/p;env=NAME;",
                                          "project=/p;ro=/etc;"};
    cr_expect_eq(decode_settings("project=/p;home=;user=app;workdir=/;env=A=;"), 0);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_expect_eq(decode_settings(refused[i]), -EBADMSG, "%s", refused[i]);
}
