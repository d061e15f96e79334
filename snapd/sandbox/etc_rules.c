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
    "/git", "/mise", "/environment", "/environment.d", "/profile.d", "/default",
    "/sysconfig", "/apt/apt.conf*", "/yum.conf", "/dnf/dnf.conf", "*.repo",
    "my.cnf", "/my.cnf.d", "/mysql", "odbc.ini", "pg_service.conf", "msmtprc", "Renviron*",
    "gradle.properties",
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

int etc_redact(const char *path, struct buf *content)
{
    bool is_settings =
        matches_any(settings, COUNT_OF(settings), path) || kind_of(path) == CREDENTIAL_SETTINGS;
    if (strlen(buf_text(content)) < content->length) /* it has no lines to take out */
        return is_settings || matches("*.key", path);
    if (has_embedded_token(path, buf_text(content)))
        return 1;
    if (!is_settings && !credential_bytes_are_suspect(buf_text(content), content->length))
        return 0;
    /* Servers keep keys under any name, so each file is judged as one that may hold a key. */
    if (credential_is_key("any.pem", content))
        return 1;
    AUTO_BUF struct buf rest = {0};
    TRY(tokens_remove(content, is_settings, &rest));
    buf_resize(content, 0);
    return buf_add(content, buf_text(&rest), rest.length);
}
