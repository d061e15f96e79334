/*
 * Any program may keep a token in git's configuration, under any key. So a setting is withheld
 * unless its key is listed here, or its value is a boolean and can hold nothing. A listed key is
 * still withheld if a credential seems to be written into it, as in an alias that calls curl.
 */
#include "snapd/git/allow.h"

#include "fs/base/cleanup.h"
#include "fs/base/glob.h"

#include <ctype.h>
#include <pthread.h>
#include <regex.h>
#include <string.h>

/* The patterns are fnmatch()'s, with ksh's @(a|b). The first that matches decides. */
static const struct rule {
    enum git_use use;
    const char *pattern;
} rules[] = {
    {GIT_SIGNING, "@(commit.gpgsign|tag.gpgsign|tag.forcesignannotated|push.gpgsign)"},
    /* What needs credentials, keyrings or services of the host. */
    {GIT_WITHHELD, "@(credential*|gpg|sendemail|imap|include|includeif|trace2).*"},
    {GIT_WITHHELD, "@(core.fsmonitor|log.showsignature|merge.verifysignatures)"},
    /* What describes one repository, and would break any other. */
    {GIT_WITHHELD, "@(core.@(bare|worktree|repositoryformatversion)|extensions.*)"},

    {GIT_FILE, "@(core.@(excludesfile|attributesfile)|commit.template|mailmap.file|diff.orderfile|"
               "blame.ignorerevsfile|format.signaturefile|?(fetch.|receive.)fsck.skiplist)"},
    {GIT_HOST_FILE, "http.?(*.)sslca@(info|path)"},
    {GIT_HOOKS, "core.hookspath"},
    {GIT_TEMPLATES, "init.templatedir"},
    {GIT_COMMAND, "@(alias.*|filter.*.@(clean|smudge|process)|diff.*.@(command|textconv)|"
                  "merge.*.driver|trailer.*.@(cmd|command)|tar.*.command|"
                  "lfs.extension.*.@(clean|smudge))"},
    {GIT_HOST_COMMAND, "@(core.@(editor|pager)|sequence.editor|pager.*|interactive.difffilter|"
                       "diff.external|@(diff|merge)tool.*.@(cmd|path)|hook.*.command)"},

    {GIT_PLAIN, GIT_IDENTITY_KEYS},
    {GIT_PLAIN, "core.@(abbrev|autocrlf|eol|safecrlf|checkroundtripencoding|checkstat|whitespace|"
                "comment@(char|string)|createobject|disambiguate|fsync?(method)|logallrefupdates|"
                "notesref|sharedrepository|untrackedcache|*compression|*limit|*threshold|*timeout|"
                "*windowsize|maxtreedepth)"},
    {GIT_PLAIN, "@(color|column|pretty|i18n|versionsort|?(fetch.|receive.)fsck).*"},
    {GIT_PLAIN, "@(apply.?(ignore)whitespace|attr.tree|blame.@(coloring|date)|mailmap.blob|"
                "checkout.@(defaultremote|workers|threshold*)|clone.defaultremotename|"
                "commit.@(cleanup|verbose)|grep.@(patterntype|threads)|help.@(autocorrect|format)|"
                "hook.*.event|index.@(version|threads)|init.default@(branch|*format)|"
                "protocol.@(?(*.)allow|version)|safe.@(directory|barerepository)|tag.sort|"
                "tar.umask|showbranch.default)"},
    {GIT_PLAIN,
     "branch.@(sort|autosetup@(merge|rebase)|*.@(merge?(options)|rebase|?(push)remote))"},
    {GIT_PLAIN, "diff.@(algorithm|colormoved?(ws)|*context|dirstat|@(src|dst)prefix|?(gui)tool|"
                "ignoresubmodules|rename@(s|limit)|stat*width|submodule|wserrorhighlight|"
                "?(*.)wordregex|*.@(?(x)funcname|algorithm))"},
    {GIT_PLAIN, "merge.@(conflictstyle|default|directoryrenames|ff|log|rename@(s|limit)|stat|"
                "suppressdest|?(gui)tool|verbosity|*.@(name|recursive))"},
    {GIT_PLAIN, "format.@(cc|to|from|cover*|notes|numbered|outputdirectory|pretty|signature|"
                "subjectprefix|suffix|thread|useautobase|filenamemaxlength)"},
    {GIT_PLAIN, "log.@(date|decorate|diffmerges|excludedecoration|graphcolors|initialdecoration*)"},
    {GIT_PLAIN, "@(fetch.@(negotiationalgorithm|output|parallel|recursesubmodules|unpacklimit)|"
                "pull.@(ff|rebase|octopus|twohead)|push.@(default|recursesubmodules)|"
                "receive.deny*|transfer.@(hiderefs|unpacklimit|credentialsinurl))"},
    {GIT_PLAIN, "@(rebase.@(backend|instructionformat|missingcommitscheck|rebasemerges)|"
                "notes.@(?(*.)mergestrategy|displayref|rewrite@(mode|ref))|"
                "status.@(rename@(s|limit)|showuntrackedfiles|submodulesummary)|"
                "trailer.@(separators|?(*.)@(where|ifexists|ifmissing)|*.key))"},
    {GIT_PLAIN, "@(gc.@(auto*|aggressive*|*expir*|*threshold|packrefs|rerere*)|"
                "maintenance.@(strategy|*.auto)|"
                "pack.@(compression|depth|threads|window?(memory)|*limit|*size|indexversion))"},
    {GIT_PLAIN, "@(remote.@(pushdefault|*.@(?(push)url|fetch|push|tagopt))|remotes.*|"
                "submodule.@(fetchjobs|*.@(url|branch|ignore|update))|url.*.?(push)insteadof)"},
    {GIT_PLAIN,
     "http.?(*.)@(version|postbuffer|lowspeed@(limit|time)|maxrequests|followredirects)"},
    {GIT_PLAIN, "lfs.@(?(push)url|storage|fetch@(in|ex)clude|*days|concurrenttransfers|*timeout|"
                "extension.*.priority)"},
    {GIT_PLAIN, "@(gitflow.@(branch|prefix).*|delta.@(features|?(*.)*@(style|theme|width)))"},
};

#define SECRET_WORD "(token|secret|passw(or)?d|passphrase|api[-_]?key|access[-_]?key|credential)"
#define LITERAL "[\"']?[^[:space:]$`\"'(-]" /* and not a variable, a command or the next option */

static const char secret_pattern[] =
    "(https?|ftps?)://[^/[:space:]]*@|://[^/[:space:]]*:[^/[:space:]]*@"
    "|://[^[:space:]]*[?&][^=[:space:]]*(key|sig|auth|code)[a-z]*="
    "|" SECRET_WORD "[a-z_]*[\"']?(=|: *)" LITERAL "|-" SECRET_WORD " +" LITERAL
    "|(_key|_pass|_pw|_pwd|_auth|_pat)=" LITERAL "|(^|[ \"'])pass:|sshpass|bearer +" LITERAL
    "|(authorization|cookie): *([a-z]+ +" LITERAL "|[^[:space:]$]+[\"'])"
    "|curl .*(-u|--user)[ =]*[^[:space:]]+:" LITERAL "|openssl .* -k +" LITERAL
    "|(^|[^a-z0-9])(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-)[a-z0-9_-]{8}"
    "|hooks\\.slack\\.com/|/webhooks/|private key-----";

enum {
    RANDOM_LENGTH = 20 /* of letters and digits in a row, which no word has */
};

static regex_t secret_regex;
static bool secret_regex_is_ready;

static void compile_secret_regex(void)
{
    secret_regex_is_ready =
        regcomp(&secret_regex, secret_pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
}

/* A path may have such a name, as in Nix's store. The two ids are those of git's empty tree. */
static bool has_random_word(const char *text)
{
    bool in_path = false;
    for (const char *at = text; *at;) {
        size_t length = 0, digits = 0;
        for (; isalnum((unsigned char)at[length]); length++)
            digits += isdigit((unsigned char)at[length]) != 0;
        if (length >= RANDOM_LENGTH && digits > 1 && !in_path &&
            strncmp(at, "4b825dc642cb6eb9", 16) != 0 && strncmp(at, "6ef19b41225c5369", 16) != 0)
            return true;
        if (*at == '/' && (at == text || strchr(" \t\"'!~", at[-1])))
            in_path = true;
        else if (isspace((unsigned char)*at))
            in_path = false;
        at += length ?: 1;
    }
    return false;
}

bool git_text_has_secret(const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_secret_regex);
    return !secret_regex_is_ready || regexec(&secret_regex, text, 0, NULL, 0) != REG_NOMATCH ||
           has_random_word(text);
}

static bool is_boolean(const char *value)
{
    return !value || pattern_matches("?(true|false|yes|no|on|off|0|1)", value);
}

bool git_is_true(const char *value)
{
    return !value || !pattern_matches("?(false|no|off|0)", value);
}

/* A run has no ssh key, so a URL that would have worked through its proxy is left as it is. */
static bool turns_http_into_ssh(const char *key, const char *value)
{
    return pattern_matches("url.@(ssh://|+([!/])\\@)*.insteadof", key) &&
           pattern_matches("http?(s)://*", value);
}

enum git_use git_allow(const char *key, const char *value)
{
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) && !pattern_matches(rule->pattern, key))
        rule++;
    enum git_use use = rule < rules + COUNT_OF(rules) ? rule->use
                       : is_boolean(value)            ? GIT_PLAIN
                                                      : GIT_WITHHELD;
    bool is_name = use == GIT_FILE || use == GIT_HOST_FILE || use == GIT_HOOKS ||
                   use == GIT_TEMPLATES || pattern_matches(GIT_IDENTITY_KEYS, key);
    if (git_text_has_secret(key) || (value && !is_name && git_text_has_secret(value)))
        return GIT_WITHHELD;
    return value && turns_http_into_ssh(key, value) ? GIT_WITHHELD : use;
}
