/* An input is both an agent's settings and what it has written to its terminal. */
#include "snapd/agent/locate.h"
#include "snapd/agent/withhold.h"
#include "snapd/runs/scrollback.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0}, kept = {0}, shown = {0};
    MUST(buf_add(&text, data, size));
    MUST(withhold_credentials(buf_text(&text), "spared", &kept));
    for (int is_json = 0; is_json < 2; is_json++) {
        struct token found;
        CHECK(locate_setting(buf_text(&text), is_json, is_json ? "env.KEY" : "KEY", &found) == 0 ||
              found.start + found.length <= text.data + size);
    }

    AUTO(scrollback_release) struct scrollback scrollback = {0};
    MUST(scrollback_add(&scrollback, buf_text(&text), size));
    MUST(scrollback_replay(&scrollback, &shown));
    CHECK(shown.length <= size);
    MUST(scrollback_undo_modes(&scrollback, &shown));
    return 0;
}

void make_seeds(void)
{
    for (const char *const *seed =
             STRING_LIST("{\"env\": {\"KEY\": \"a\\\"b\", \"A_TOKEN\":\n\"7Kq2Zx9Lm4Vb\"}}",
                         "# KEY=a\r\nKEY=b\r\nurl = 'https://a:password@example.test'",
                         "\033[?25l\033[>1ua\033[6n\033]11;?\a\033P+q\033\\\033[?25h");
         *seed; seed++)
        add_seed(*seed, strlen(*seed));
}
