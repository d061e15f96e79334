/*
 * These rules add to those by which a push finds credentials. A pattern that starts with a slash is
 * for a path from /etc on, with all below it. Any other is for a last name, at any depth.
 */
#include "snapd/sandbox/etc_rules.h"

#include "fs/secrets/rules.h"
#include "fs/secrets/tokens.h"

#include <fnmatch.h>
#include <string.h>

/* clang-format off */

/* These describe the host's users, names and programs. A run has its own, or none. */
static const char *const replaced[] = {
    "/passwd", "/group", "/hosts", "/nsswitch.conf", "/resolv.conf", "/ld.so.preload",
    "/gitconfig", "/gitconfig.d", "/gitattributes", "/alternatives",
};

/* Most are private where they are installed correctly. */
static const char *const credentials[] = {
    "/shadow*", "/gshadow*", "opasswd", "*htpasswd*", "passwd-s3fs", "netrc", "*.keytab",
    "*secret", "*secrets", "*credential", "*credentials", "credentials.*", "/credstore*", "token",
    "*.token", "private", "ssh_host_*_key", ".ssh", ".gnupg", ".git", "auth.json", "boto.cfg",
    "/apt/auth.conf*", "/docker/key.json", "/docker/config.json", "/kubernetes", "/rancher",
    "kubeconfig", "/mysql/debian.cnf", "/NetworkManager/system-connections", "/netplan",
    "/wpa_supplicant*", "/wireguard", "/openvpn", "/pki/entitlement", "/pki/consumer",
};

/* In any other file, a line such as PAM's "password required" only looks as if it set a token. */
static const char *const settings[] = {
    "npmrc", "yarnrc*", "pip.ini", "uv.toml", "*condarc", "gemrc", "wgetrc", "curlrc", "*gitconfig*",
    "/git", "/mise", "/apt/apt.conf*", "/yum.conf", "/dnf/dnf.conf", "*.repo",
    "my.cnf", "/my.cnf.d", "/mysql", "odbc.ini", "pg_service.conf", "msmtprc",
    "gradle.properties",
};

/* These set variables, and most are scripts. */
static const char *const scripts[] = {
    "/environment", "/environment.d", "/profile", "/profile.d", "*bashrc", "/zsh", "/default",
    "/sysconfig", "Renviron*",
};

/* clang-format on */

static bool matches(const char *glob, const char *path)
{
    return (*glob == '/' ? fnmatch(glob + 1, path, FNM_PATHNAME | FNM_LEADING_DIR)
                         : fnmatch(glob, basename(path), 0)) == 0;
}

static bool matches_any(const char *const *globs, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (matches(globs[i], path))
            return true;
    return false;
}

/* A trust store is named like a keystore, but holds only certificates. */
static enum credential_kind kind_of(const char *path)
{
    return credential_name_is_suspect(basename(path)) && !matches("*trust*", path) &&
                   !matches("*cacert*", path)
               ? credential_kind_of(path)
               : NO_CREDENTIAL;
}

bool etc_is_replaced(const char *path)
{
    return !strchr(path, '/') && matches_any(replaced, COUNT_OF(replaced), path);
}

bool etc_is_credential(const char *path)
{
    return matches_any(credentials, COUNT_OF(credentials), path) ||
           kind_of(path) == CREDENTIAL_FILE;
}

/* A password in XML, among a mount's options, or in a unit's Environment=. */
static bool has_embedded_token(const char *path, const char *text)
{
    if (matches("settings*.xml", path) || matches("[Nn]u[Gg]et.[Cc]onfig", path))
        return strcasestr(text, "password") || strcasestr(text, "httpHeaders");
    if (matches("/fstab", path) || matches("/auto.*", path))
        return strstr(text, "pass=") || strstr(text, "password=") || strstr(text, "secret=");
    return matches("/systemd", path) && strstr(text, "\nEnvironment=");
}

/* Returns the length of a line's "export NAME=", or 0 if it assigns no text of its own. */
static size_t find_assignment(const char *line)
{
    const char *at = line + strspn(line, " \t");
    at += starts_with(at, "export ") ? strlen("export ") : 0;
    at += strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return *at == '=' && !strchr("$`/", at[1 + strspn(at + 1, "\"'")]) ? (size_t)(at + 1 - line)
                                                                       : 0;
}

/* A script could not do without a whole line, so a variable only loses its value. */
static int empty_variables(const char *text, struct buf *out)
{
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        AUTO_BUF struct buf line = {0}, rest = {0};
        TRY(buf_add(&line, text, length));
        size_t name = find_assignment(line.data);
        TRY(tokens_remove(&line, name > 0, &rest));
        TRY(rest.length ? buf_add(out, rest.data, rest.length)
                        : buf_printf(out, "%.*s\n", (int)name, text));
    }
    return 0;
}

int etc_redact(const char *path, struct buf *content)
{
    const char *text = buf_text(content);
    bool is_script = matches_any(scripts, COUNT_OF(scripts), path) || starts_with(text, "#!");
    bool is_settings =
        matches_any(settings, COUNT_OF(settings), path) || kind_of(path) == CREDENTIAL_SETTINGS;
    if (strlen(text) < content->length) /* it has no lines to take out */
        return is_settings || matches("*.key", path);
    if (has_embedded_token(path, text))
        return 1;
    if (!is_script && !is_settings && !credential_bytes_are_suspect(text, content->length))
        return 0;
    /* Servers keep keys under any name, so each file is judged as one that may hold a key. */
    if (credential_is_key("any.pem", content))
        return 1;
    AUTO_BUF struct buf rest = {0};
    TRY(is_script ? empty_variables(text, &rest) : tokens_remove(content, is_settings, &rest));
    buf_resize(content, 0);
    return buf_add(content, buf_text(&rest), rest.length);
}
