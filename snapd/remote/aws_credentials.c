#include "snapd/remote/aws_credentials.h"

#include "client/proto/schema.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "fs/base/utf8.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A shell runs the command, as in AWS's SDKs for Go and Java. */
#define LAUNCH "cd \"$1\" 2>/dev/null; exec /bin/sh -c \"$2\""
#define EXPORT_COMMAND "aws configure export-credentials --format process"
#define ID_KEY "aws_access_key_id"
#define SECRET_KEY "aws_secret_access_key"
#define OUTPUT_LIMIT MIB
#define POLL_PAUSE (5 * MILLISECOND)

enum {
    WAIT_MINUTES = 10, /* it may wait for a login in a browser */
    NOT_FOUND = 127,   /* the shell's status */
};

static int from_variables(const struct caller *caller, struct aws_credentials *out)
{
    TRY(aws_variable(caller, STRING_LIST("AWS_ACCESS_KEY_ID"), &out->key_id));
    TRY(aws_variable(caller, STRING_LIST("AWS_SECRET_ACCESS_KEY"), &out->secret));
    if (!out->key_id.length != !out->secret.length)
        return FAIL_HINT(caller->error, -EINVAL, "set both, or neither for a public bucket",
                         "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    return out->key_id.length ? aws_variable(caller, STRING_LIST("AWS_SESSION_TOKEN"), &out->token)
                              : 0;
}

static int take_required(const char *value, const char *key, const char *source, struct buf *out,
                         struct error *error)
{
    TRY(aws_value(value ?: "", source, out, error));
    return out->length ? 0 : FAIL(error, -EINVAL, "%s has no %s", source, key);
}

static bool has_key(const struct strings *section)
{
    return aws_section_get(section, ID_KEY) || aws_section_get(section, SECRET_KEY);
}

static int from_section(const struct aws_profile *profile, const struct strings *section,
                        struct aws_credentials *out, struct error *error)
{
    struct phrase source = phrase("profile %s", profile->name.data);
    TRY(take_required(aws_section_get(section, ID_KEY), ID_KEY, source.text, &out->key_id, error));
    TRY(take_required(aws_section_get(section, SECRET_KEY), SECRET_KEY, source.text, &out->secret,
                      error));
    return aws_value(aws_section_get(section, "aws_session_token") ?: "", source.text, &out->token,
                     error);
}

struct answer {
    json_int_t version;
    char *key_id, *secret, *token;
};

static const struct schema answer_schema =
    SCHEMA(struct answer, NAMED_FIELD("Version", struct answer, version, &number_type),
           NAMED_FIELD("AccessKeyId", struct answer, key_id, &text_type),
           NAMED_FIELD("SecretAccessKey", struct answer, secret, &text_type),
           NAMED_FIELD("SessionToken", struct answer, token, &text_type));

DEFINE_RELEASE(answer_release, answer, answer_schema)

static int from_answer(const char *text, const char *source, struct aws_credentials *out,
                       struct error *error)
{
    text += utf8_mark_length(text);
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    AUTO(answer_release) struct answer answer = {0};
    if (!json || schema_decode(&answer_schema, json, 0, &answer) < 0 || answer.version != 1)
        return FAIL(error, -EINVAL, "%s is not JSON with \"Version\": 1", source);
    TRY(take_required(answer.key_id, "AccessKeyId", source, &out->key_id, error));
    TRY(take_required(answer.secret, "SecretAccessKey", source, &out->secret, error));
    return aws_value(answer.token ?: "", source, &out->token, error);
}

/* A program that prints credentials. It writes to files, so a child that it leaves is no bother. */
struct helper {
    struct remote *remote;
    const struct caller *caller;
    struct phrase title;
    int output, errors;
};

static void helper_release(struct helper *helper)
{
    close_fd(&helper->output);
    close_fd(&helper->errors);
}

static bool is_too_long(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (uint64_t)status.st_size > OUTPUT_LIMIT;
}

/* Leaves the process to be waited for. */
static int await_helper(const struct helper *helper, pid_t pid)
{
    struct error *error = helper->caller->error;
    for (int64_t waited = 0; waited < SECOND * 60 * WAIT_MINUTES; waited += POLL_PAUSE) {
        siginfo_t ended = {0};
        if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0)
            return last_error();
        if (is_too_long(helper->output) || is_too_long(helper->errors))
            return FAIL(error, -EINVAL, "%s printed more than 1 MiB", helper->title.text);
        if (ended.si_pid)
            return 0;
        TRY(remote_pause(helper->remote, POLL_PAUSE));
    }
    return FAIL(error, -EACCES, "%s did not finish in %d minutes", helper->title.text,
                WAIT_MINUTES);
}

/* Returns the wait status. */
static int run_helper(struct helper *helper, const char *command)
{
    helper->output = TRY(memory_file("", 0));
    helper->errors = TRY(memory_file("", 0));
    const char *const *argv =
        STRING_LIST("/bin/sh", "-c", LAUNCH, "sh", helper->caller->directory ?: "/", command);
    pid_t pid;
    TRY(process_start(&(struct process_spec){(char *const *)argv, helper->caller->environment,
                                             (int[]){-1, helper->output, helper->errors}, 3},
                      &pid));
    int r = await_helper(helper, pid);
    if (r < 0)
        kill(-pid, SIGKILL);
    int status = process_wait(pid);
    return r ?: status;
}

static int read_back(int fd, struct buf *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? last_error() : read_rest(fd, out);
}

static int report_failure(const struct helper *helper, int status)
{
    AUTO_BUF struct buf said = {0};
    TRY(read_back(helper->errors, &said));
    while (said.length && strchr(" \r\n", said.data[said.length - 1]))
        buf_resize(&said, said.length - 1);
    const char *last_line = strrchr(buf_text(&said), '\n');
    bool is_missing = WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND;
    return FAIL_HINT(helper->caller->error, -EACCES,
                     is_missing ? "install it, or export AWS_ACCESS_KEY_ID and its secret"
                                : "it has no terminal here: if it asks for a login, do that first",
                     "%s failed%s%.500s", helper->title.text, said.length ? ": " : "",
                     last_line ? last_line + 1 : buf_text(&said));
}

static int from_helper(struct helper *helper, const char *command, struct aws_credentials *out)
{
    int status = TRY(run_helper(helper, command));
    if (status)
        return report_failure(helper, status);
    AUTO_BUF struct buf text = {0};
    TRY(read_back(helper->output, &text));
    return from_answer(buf_text(&text), phrase("the output of %s", helper->title.text).text, out,
                       helper->caller->error);
}

/* The key of a profile that gets its credentials from one of Amazon's services, or NULL. */
static const char *login_key(const struct aws_profile *profile)
{
    static const char *const keys[] = {"role_arn", "sso_account_id", "sso_role_name"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (aws_profile_get(profile, keys[i]))
            return keys[i];
    return !has_key(&profile->credentials) && aws_profile_get(profile, "login_session")
               ? "login_session"
               : NULL;
}

int aws_credentials_read(struct remote *remote, const struct caller *caller,
                         const struct aws_profile *profile, struct aws_credentials *out)
{
    TRY(from_variables(caller, out));
    if (out->key_id.length)
        return 0;
    AUTO(helper_release) struct helper helper = {remote, caller, .output = -1, .errors = -1};
    const char *name = profile->name.data, *login = login_key(profile),
               *command = aws_profile_get(profile, "credential_process");
    if (login) {
        helper.title = phrase("the AWS CLI, which %s in profile %s needs,", login, name);
        return from_helper(&helper, EXPORT_COMMAND, out);
    }
    if (has_key(&profile->credentials))
        return from_section(profile, &profile->credentials, out, caller->error);
    if (command) {
        helper.title = phrase("the credential_process of profile %s", name);
        return from_helper(&helper, command, out);
    }
    return has_key(&profile->config) ? from_section(profile, &profile->config, out, caller->error)
                                     : 0;
}
