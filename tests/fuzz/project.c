/* An input is read both as snapfs.yaml and as a Procfile. */
#include "snapd/project/project_file.h"
#include "tests/fuzz/fuzz.h"

static void check_order(const struct project_file *file)
{
    ARRAY_EACH (service, &file->services) {
        CHECK(service->command.count && service->rank > 0);
        ARRAY_EACH (dependency, &service->depends_on)
            CHECK(file->services.items[dependency->index].rank < service->rank);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0};
    MUST(buf_add(&text, data, size));
    for (int is_yaml = 0; is_yaml < 2; is_yaml++) {
        struct error error = {0};
        struct caller caller = {.environment = (char *[]){"HOME=/home", NULL}, .error = &error};
        AUTO_PROJECT_FILE struct project_file file = {.directory = "/project"};
        int r = (is_yaml ? project_file_parse_yaml : project_file_parse_procfile)(&caller, &text,
                                                                                  &file);
        CHECK(r == 0 || (r == -EINVAL && *error.message));
        if (r == 0)
            check_order(&file);
    }
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "setup: |\n  a\n  b\ninputs: [a/*]\ntest: c\nprotect: d\nro: [~/e]\npids: 9\nnested: yes\n",
        "x-a: &a {command: [b], ready: 1, ready_timeout: 1s, environment: {A: , B: c}}\n"
        "services:\n  a: {<<: *a, ports: ['127.0.0.1:1:2/tcp']}\n  b: {<<: [*a], depends_on: a}\n"
        "  c: {command: d, depends_on: {b: {condition: service_completed_successfully}}}\n",
        "\xef\xbb\xbf# a\r\nweb: b $PORT\r\nrelease: c\n",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
}
