#include "client/flows/trial.h"

#include "client/flows/excerpt.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/utf8.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/signalfd.h>

enum {
    TAIL_LIMIT = 4096, /* of each stream in the result */
    LINE_LIMIT = 500,
    EXIT_UNTESTABLE = 125, /* as for git bisect run */
};

/* The outcome of a stage. */
enum {
    BROKEN = -1,
    FAILED,
    PASSED,
    SKIPPED,
};

struct attempt {
    struct trial *trial;
    int signals;
    unsigned runs; /* asked for so far */
    bool tested, has_services;
    json_t *untested; /* the snapshot that the first test began at, or NULL */
    json_t *answer;   /* to the last request */
};

/* Takes over the reference to `value`. */
static void note(const struct trial *trial, const char *key, json_t *value)
{
    GUARD(trial->lock);
    json_put(trial->row, key, value);
}

/* A copy, since Jansson's reference counts are not thread-safe. */
static void note_field(const struct attempt *attempt, const char *key, const char *field)
{
    note(attempt->trial, key, json_deep_copy(json_object_get(attempt->answer, field)));
}

static int fail(const struct attempt *attempt, json_t *reason)
{
    note(attempt->trial, "reason", reason);
    return FAILED;
}

static int fail_with_error(const struct attempt *attempt)
{
    const char *message = json_text(json_object_get(attempt->answer, "error"), "message");
    return fail(attempt, json_bytes(message ?: error_text(-ENOMEM)));
}

static int send_request(struct attempt *attempt, json_t *request, int input)
{
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.input = input;
    streams.signals = strcmp(json_text(request, "verb") ?: "", "run") == 0 ? attempt->signals : -1;
    streams.cancel = text_is(request, "verb", "up") ? attempt->signals : -1;
    json_put(request, "workspace", json_bytes(attempt->trial->workspace));
    return explore_request(attempt->trial->exploration, request, &streams, &attempt->answer);
}

static json_t *tail_of(const json_t *stream)
{
    size_t length = json_string_length(stream), kept = min_u64(length, TAIL_LIMIT);
    const char *start = (json_string_value(stream) ?: "") + length - kept;
    for (; kept < length && kept && (*start & 0xc0) == 0x80; kept--)
        start++;
    return json_stringn_nocheck(start, kept);
}

/* Stack frames, closing brackets and Node's version follow the message, and are less useful. */
static bool is_filler(const char *line, size_t length)
{
    size_t letter = 0;
    while (letter < length && !isalpha((unsigned char)line[letter]))
        letter++;
    return letter == length || starts_with(line, "Node.js v") ||
           (letter && letter == strspn(line, " \t") && starts_with(line + letter, "at "));
}

static json_t *line_json(const char *line, size_t length)
{
    size_t indent = strspn(line, " \t");
    return json_stringn_nocheck(line + indent,
                                min_u64(length - indent, utf8_prefix(line + indent, LINE_LIMIT)));
}

/* The last that is no filler, or else the very last. */
static json_t *last_line(const json_t *stream)
{
    const char *text = json_string_value(stream) ?: "";
    AUTO_JSON json_t *very_last = NULL;
    for (size_t end = json_string_length(stream), start;; end = start) {
        while (end && isspace((unsigned char)text[end - 1]))
            end--;
        if (!end)
            return STEAL(very_last);
        for (start = end; start && text[start - 1] != '\n' && text[start - 1] != '\r';)
            start--;
        if (!is_filler(text + start, end - start))
            return line_json(text + start, end - start);
        very_last = very_last ?: line_json(text + start, end - start);
    }
}

static json_t *why_it_failed(const json_t *run)
{
    const char *reason = json_text(run, "reason") ?: "";
    if (strcmp(reason, "exit") != 0)
        return json_sprintf("ended by %s", reason);
    json_t *said =
        last_line(json_object_get(run, "stderr")) ?: last_line(json_object_get(run, "stdout"));
    return said ?: json_sprintf("exit status %lld", json_number(run, "exit"));
}

/*
 * A refused option, an untrusted grant or a dead daemon would fail every candidate, so it ends the
 * exploration. Any other failure counts against this candidate.
 */
static int classify_error(const struct attempt *attempt, bool has_new_options)
{
    const json_t *answer = attempt->answer;
    bool refused = failed_with(answer, "invalid") || failed_with(answer, "unavailable");
    bool cut_off = failed_with(answer, "disconnected") && !*attempt->trial->cancelled;
    return (has_new_options && refused) || cut_off || failed_with(answer, "untrusted")
               ? BROKEN
               : fail_with_error(attempt);
}

static int run_shell(struct attempt *attempt, const char *state, const char *script)
{
    const struct trial *trial = attempt->trial;
    if (*trial->cancelled)
        return FAILED;
    note(trial, "state", json_string(state));
    bool is_test = strcmp(state, "testing") == 0, is_first = attempt->runs++ == 0;
    /* Repeated tests run on forks of the candidate's fork, and only --keep lets one stay. */
    json_t *repeats =
        is_test && !attempt->tested ? json_deep_copy(trial->exploration->until_fail) : NULL;
    attempt->tested |= is_test;
    json_t *request = json_deep_copy(trial->exploration->run_fields) ?: json_object();
    json_object_update_new(
        request, json_pack("{s:s, s:[s, s, o], s:b, s:b, s:b, s:o*}", "verb", "run", "command",
                           "sh", "-c", json_bytes(script), "capture", true, "detach", false,
                           "discard", repeats && !trial->exploration->keep, "until_fail", repeats));
    if (trial->at)
        json_put(request, "at", json_string(trial->at));
    if (trial->at || repeats)
        json_put(request, "services", json_boolean(!trial->exploration->no_services));
    if (is_test && trial->exploration->tests_at_top)
        json_object_del(request, "cwd");
    if (send_request(attempt, request, -1) < 0)
        return classify_error(attempt, is_first || repeats);
    bool succeeded = json_is_integer(json_object_get(attempt->answer, "exit")) &&
                     json_number(attempt->answer, "exit") == 0;
    return succeeded ? PASSED : fail(attempt, why_it_failed(attempt->answer));
}

static void note_run(const struct attempt *attempt)
{
    note_field(attempt, "run", "run");
    note_field(attempt, "exit", "exit");
    note(attempt->trial, "stdout", tail_of(json_object_get(attempt->answer, "stdout")));
    note(attempt->trial, "stderr", tail_of(json_object_get(attempt->answer, "stderr")));
}

static int test_snapshot(struct attempt *attempt)
{
    int outcome = run_shell(attempt, "testing", attempt->trial->exploration->test);
    if (json_text(attempt->answer, "run"))
        note_run(attempt);
    bool untestable =
        (!json_text(attempt->answer, "run") && !failed_with(attempt->answer, "service")) ||
        (json_number(attempt->answer, "exit") == EXIT_UNTESTABLE &&
         !json_flag(json_object_get(attempt->answer, "recording"), "service_failed"));
    return outcome == FAILED && untestable ? SKIPPED : outcome;
}

static int run_and_note(struct attempt *attempt, const char *state, const char *script)
{
    int outcome = run_shell(attempt, state, script);
    if (!json_text(attempt->answer, "run"))
        return outcome;
    note_run(attempt);
    bool is_test = strcmp(state, "testing") == 0;
    if (!attempt->untested)
        note_field(attempt, "snapshot", is_test ? "before" : "after");
    if (is_test && !attempt->untested)
        attempt->untested = json_incref(json_object_get(attempt->answer, "before"));
    return outcome;
}

static int apply_patch(struct attempt *attempt)
{
    const struct buf *patch = &attempt->trial->candidate->patch;
    note(attempt->trial, "state", json_string("applying"));
    AUTO_CLOSE int input = memory_file(buf_text(patch), patch->length);
    if (input < 0)
        return fail(attempt, json_string(error_text(input)));
    return send_request(attempt, json_pack("{s:s}", "verb", "patch"), input) < 0
               ? classify_error(attempt, false)
               : PASSED;
}

static int protect_and_count(struct attempt *attempt)
{
    const struct trial *trial = attempt->trial;
    const json_t *globs = trial->exploration->protect;
    if (json_array_size(globs)) {
        if (send_request(attempt,
                         json_pack("{s:s, s:o}", "verb", "protect", "globs", json_deep_copy(globs)),
                         -1) < 0)
            return classify_error(attempt, false);
        note_field(attempt, "protected", "changed");
    }
    json_t *request = request_changes_since_base(trial->workspace);
    json_object_del(request, "name_status");
    json_put(request, "environment", explore_environment(trial->exploration));
    json_put(request, "stat", json_true());
    if (explore_request(trial->exploration, request, NULL, &attempt->answer) < 0)
        return classify_error(attempt, false);
    for (const char *const *key = STRING_LIST("changed", "insertions", "deletions"); *key; key++)
        note_field(attempt, *key, *key);
    return PASSED;
}

static int fail_with_service(const struct attempt *attempt, const json_t *failure)
{
    const json_t *log = json_object_get(failure, "log");
    AUTO_JSON json_t *said = last_line(log);
    note(attempt->trial, "run", json_deep_copy(json_object_get(failure, "run")));
    note(attempt->trial, "exit", json_null());
    note(attempt->trial, "stdout", json_string(""));
    note(attempt->trial, "stderr", tail_of(log));
    AUTO_BUF struct buf reason = {0}; /* json_sprintf() refuses what is not UTF-8 */
    buf_printf(&reason, "%s%s%s", json_text(failure, "message"), said ? ": " : "",
               json_string_value(said) ?: "");
    return fail(attempt, json_bytes(reason.data));
}

/* What the setup and the services write is taken back with what the test writes. */
static int bring_up(struct attempt *attempt, bool only_setup)
{
    const struct trial *trial = attempt->trial;
    if (trial->exploration->no_services || *trial->cancelled)
        return PASSED;
    note(trial, "state", json_string("starting"));
    json_t *request = json_deep_copy(trial->exploration->run_fields) ?: json_object();
    json_object_update_new(request, json_pack("{s:s, s:b, s:b}", "verb", "up", "for_test", true,
                                              "only_setup", only_setup));
    attempt->has_services = true; /* a request that fails may have started some */
    if (send_request(attempt, request, -1) < 0)
        return classify_error(attempt, false);
    attempt->has_services = json_array_size(json_object_get(attempt->answer, "services"));
    if (!attempt->untested && json_text(attempt->answer, "before")) {
        note_field(attempt, "snapshot", "before");
        attempt->untested = json_incref(json_object_get(attempt->answer, "before"));
    }
    const json_t *failure = json_object_get(attempt->answer, "failure");
    return json_is_object(failure) ? fail_with_service(attempt, failure) : PASSED;
}

/* Each of a test's repeats starts services of its own. */
static int test_with_services(struct attempt *attempt)
{
    const struct exploration *exploration = attempt->trial->exploration;
    int outcome = bring_up(attempt, exploration->until_fail && !attempt->tested);
    return outcome == PASSED ? run_and_note(attempt, "testing", exploration->test) : outcome;
}

static bool starts_number(const char *text, const char *at)
{
    bool after_word = at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '.');
    at += *at == '-' && !after_word;
    return isdigit((unsigned char)at[*at == '.' && !after_word]);
}

/* Returns NULL, or why the text does not end in a usable number. Colour codes hold digits too. */
static const char *read_last_number(const char *text, double *out)
{
    const char *problem = "the score command printed no number";
    for (const char *at = text; *at;) {
        char *end = (char *)at + 1;
        if (at[0] == '\033' && at[1] == '[') {
            end += 1 + strspn(at + 2, "0123456789;");
        } else if (starts_number(text, at)) {
            bool grouped = at - text >= 2 && at[-1] == ',' && isdigit((unsigned char)at[-2]);
            *out = strtod(at, &end);
            problem = grouped           ? "the score has a comma; print it like 1234.5"
                      : !isfinite(*out) ? "the score is out of range"
                                        : NULL;
        }
        at = end;
    }
    return problem;
}

/* A candidate that cannot be scored has still passed, and ranks last. */
static int score(struct attempt *attempt)
{
    const struct trial *trial = attempt->trial;
    int outcome = run_shell(attempt, "scoring", trial->exploration->score);
    if (outcome != PASSED)
        return outcome == BROKEN ? BROKEN : *trial->cancelled ? FAILED : PASSED;
    double number = 0;
    const char *problem = read_last_number(json_text(attempt->answer, "stdout") ?: "", &number);
    note(trial, problem ? "reason" : "score", problem ? json_string(problem) : json_real(number));
    return PASSED;
}

static int run_stages(struct attempt *attempt)
{
    const struct exploration *exploration = attempt->trial->exploration;
    const char *command = attempt->trial->candidate->command;
    int outcome = command ? run_and_note(attempt, "applying", command) : apply_patch(attempt);
    if (outcome == PASSED)
        outcome = protect_and_count(attempt);
    if (outcome == PASSED)
        outcome = test_with_services(attempt);
    /* The score needs what the test builds, which its repeats have not left in this fork. */
    if (outcome == PASSED && exploration->score && exploration->until_fail)
        outcome = test_with_services(attempt);
    return outcome == PASSED && exploration->score ? score(attempt) : outcome;
}

/*
 * The fork is what gets applied or merged, so it must hold the candidate's change alone. Lingering
 * processes are killed, or they could write again. A candidate whose tests cannot be undone cannot
 * win.
 */
static int undo_tests(struct attempt *attempt, int outcome)
{
    if (attempt->has_services && outcome != BROKEN)
        send_request(attempt, json_pack("{s:s}", "verb", "down"), -1);
    if (!attempt->untested || outcome == BROKEN)
        return outcome;
    json_t *request =
        json_pack("{s:s, s:O, s:b}", "verb", "restore", "ref", attempt->untested, "stop", true);
    return send_request(attempt, request, -1) < 0 && outcome == PASSED
               ? classify_error(attempt, false)
               : outcome;
}

static void note_end(struct trial *trial, int outcome)
{
    GUARD(trial->lock);
    bool cancelled = outcome != PASSED && *trial->cancelled;
    close_fd(&trial->kill_fd);
    trial->ended = clock_steady();
    if (cancelled)
        json_put(trial->row, "reason", json_null());
    json_put(trial->row, "passed", json_boolean(outcome == PASSED));
    json_put(trial->row, "state",
             json_string(outcome == PASSED    ? "passed"
                         : cancelled          ? "cancelled"
                         : outcome == SKIPPED ? "skipped"
                                              : "failed"));
}

int trial_run(struct trial *trial, json_t **problem)
{
    int ends[2] = {-1, -1};
    int r = pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0 ? last_error() : 0;
    AUTO_CLOSE int signals = ends[0];
    mutex_lock(trial->lock);
    trial->kill_fd = ends[1];
    trial->started = clock_steady();
    mutex_unlock(trial->lock);
    struct attempt attempt = {.trial = trial, .signals = signals};
    int outcome = *trial->cancelled ? FAILED
                  : r < 0           ? fail(&attempt, json_string(error_text(r)))
                  : trial->at       ? test_snapshot(&attempt)
                                    : undo_tests(&attempt, run_stages(&attempt));
    note_end(trial, outcome);
    if (outcome == BROKEN)
        *problem = STEAL(attempt.answer);
    json_decref(attempt.answer);
    json_decref(attempt.untested);
    return outcome == SKIPPED ? FAILED : outcome;
}

void trial_kill(const struct trial *trial)
{
    struct signalfd_siginfo signal = {.ssi_signo = SIGKILL};
    if (trial->kill_fd >= 0)
        write_all(trial->kill_fd, &signal, sizeof(signal));
}
