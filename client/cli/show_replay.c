/* What `replay` prints, and how it exits. */
#include "client/cli/show.h"

int status_of_replay(const json_t *result)
{
    return !json_object_get(result, "identical") ? status_of_run(result)
           : json_flag(result, "identical")      ? 0
                                                 : EXIT_NO;
}

static void show_place(const json_t *divergence)
{
    if (text_is(divergence, "kind", "unknown")) {
        printf("not compared: the results of %s were not all kept\n", field(divergence, "run"));
        return;
    }
    fputs("diverged: ", stdout);
    if (text_is(divergence, "kind", "exit"))
        fputs("how it ended", stdout);
    put_detail("", json_text(divergence, "stream") ?: json_text(divergence, "path"));
    if (json_number(divergence, "line"))
        printf(", line %lld", json_number(divergence, "line"));
    else if (json_text(divergence, "change"))
        printf(" is %s in the replay", field(divergence, "change"));
    else if (json_text(divergence, "stream"))
        fputs(", beyond the start that was kept; --keep-output sets the limit", stdout);
    putchar('\n');
    if (!json_object_get(divergence, "recorded"))
        return;
    put_line("  recorded: %s", json_text(divergence, "recorded") ?: "(no such line)");
    put_line("  replayed: %s", json_text(divergence, "replayed") ?: "(no such line)");
}

static void show_mismatch(const json_t *process)
{
    if (!json_is_object(process))
        return;
    if (json_object_get(process, "step")) {
        put_schedule_event(process);
        put_detail("; recorded: ", field(process, "expected"));
        putchar('\n');
        return;
    }
    printf("  process %lld", json_number(process, "pid"));
    put_detail(" (", field(process, "program"));
    json_int_t recorded = json_number(process, "recorded"),
               replayed = json_number(process, "replayed");
    if (text_is(process, "calls", "start"))
        puts(") is not in the recording");
    else if (text_is(process, "calls", "threads"))
        printf(") started %lld threads, where it had started %lld\n", replayed, recorded);
    else if (recorded == replayed)
        puts(") asked for other amounts of random bytes than it had");
    else
        printf(") made %lld %s calls, where it had made %lld\n", replayed, field(process, "calls"),
               recorded);
}

static void show_caveats(const json_t *result, bool diverged, bool on_other_files)
{
    const json_t *original = json_object_get(result, "original"),
                 *changed = json_object_get(result, "toolchain_changed");
    const char *id = field(original, "run");
    if (json_array_size(changed)) {
        fprintf(stderr, "snapfs: the host's toolchain has changed since %s: ", id);
        put_words(stderr, changed);
        fputc('\n', stderr);
    }
    if (diverged && json_array_size(json_object_get(result, "toolchain_unseen"))) {
        fprintf(stderr, "snapfs: a pulled run cannot see these host paths, which %s used: ", id);
        put_words(stderr, json_object_get(result, "toolchain_unseen"));
        fputc('\n', stderr);
    }
    if (json_flag(result, "used_network") && !json_flag(result, "network_replayed"))
        remark("%s used the network, whose replies are not recorded for this replay", id);
    if (diverged && json_flag(result, "overlapped"))
        remark("other runs shared the workspace with %s, and are not repeated", id);
    if (diverged && !json_is_object(json_object_get(original, "recording")))
        remark("%s ran without --record, so its clocks and random numbers differ", id);
    show_to_supply(json_object_get(result, "missing"), id, NULL);
    if (!on_other_files) /* which follow no recording */
        show_gaps(result, original, diverged);
}

static void show_verdict(const json_t *run, const char *after)
{
    printf("%s: ", field(run, "run"));
    put_ending(run);
    fputs(after, stdout);
}

static void show_experiment(const json_t *result)
{
    if (!json_text(result, "verdict"))
        return;
    printf("%s: %lld of %lld attempts failed, and %lld on the old files",
           text_is(result, "verdict", "still_fails") ? "still fails" : field(result, "verdict"),
           json_number(result, "failures"), json_number(result, "attempts"),
           json_number(result, "baseline_failures"));
    if (json_text(result, "failed_run"))
        put_line("; see %s", field(result, "failed_run"));
    else if (json_text(result, "doubt"))
        put_line(", but %s", field(result, "doubt"));
    else if (!json_number(result, "baseline_failures"))
        puts("; try more --attempts");
    else
        printf("; the chance of that with no fix is %.1f%%\n",
               100 * json_real_value(json_object_get(result, "chance")));
}

bool replay_is_session(const json_t *request)
{
    return json_flag(request, "shell") || json_flag(request, "gdb");
}

void show_replay(const json_t *result, const json_t *request)
{
    if (replay_is_session(request)) {
        show_ending(result);
        return;
    }
    const json_t *divergence = json_object_get(result, "divergence");
    bool diverged = !json_flag(result, "identical");
    if (diverged) {
        show_place(divergence);
        show_mismatch(json_object_get(divergence, "process"));
        show_verdict(json_object_get(result, "original"), "; its replay ");
        show_verdict(result, "\n");
    } else {
        puts("identical");
    }
    show_experiment(result);
    fflush(stdout);
    show_caveats(result, diverged, json_text(request, "on"));
    if (may_remark())
        remark("see its output with: snapfs logs %s", field(result, "run"));
}
