#include "snapd/toolchains/managers.h"

#include "fs/base/absolute_path.h"
#include "snapd/sandbox/host_mounts.h"

#define CONFIG(name) "$XDG_CONFIG_HOME/" name ":~/.config/" name
#define DATA(name) "$XDG_DATA_HOME/" name ":~/.local/share/" name
#define STATE(name) "$XDG_STATE_HOME/" name ":~/.local/state/" name

const struct manager managers[] = {
    {.root = "$MISE_DATA_DIR:" DATA("mise"),
     .program = "mise",
     .parts = "@(bin|shims|installs|plugins|http-tarballs)",
     .variables = "MISE_@(*_VERSION|ENV|PROFILE|OFFLINE|PARANOID|EXPERIMENTAL|?(NO_)LOCKFILE|"
                  "@(TRUSTED_CONFIG|IGNORED_CONFIG|CEILING)_PATHS|*_FILENAME?(S)|*ABLE_TOOLS)",
     .sets = STRING_LIST("MISE_SKIP_RESHIM=1"),
     .above = STRING_LIST("mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
                          ".config/mise.toml", ".config/mise/config.toml", "mise/config.toml",
                          ".mise/config.toml", ".tool-versions", ".nvmrc", ".node-version",
                          ".python-version", ".ruby-version")},
    {.root = "$ASDF_DATA_DIR:~/.asdf",
     .signs = STRING_LIST("shims", "installs"),
     .program = "asdf",
     .parts = "@(bin|shims|installs|plugins|lib|libexec|asdf.sh|defaults|version.txt)",
     .variables = "ASDF_@(*_VERSION|DIR|*_FILENAME)",
     .sets = STRING_LIST("ASDF_SKIP_RESHIM=1"),
     .above = STRING_LIST(".tool-versions", ".nvmrc", ".node-version", ".python-version",
                          ".ruby-version")},
    /* pyenv, rbenv and their like. After `pip install`, that hook would rewrite the shims. */
    {.signs = STRING_LIST("shims", "versions"),
     .parts = "@(bin|shims|libexec|versions|version|plugins|*env.d)",
     .covered = "pyenv.d/exec/pip-rehash",
     .variables = "@(RB|NOD|GO|J|PL|PHP)ENV_@(ROOT|VERSION)",
     .above = STRING_LIST(".python-version", ".ruby-version", ".node-version", ".go-version",
                          ".java-version")},
    {.root = "$RUSTUP_HOME:~/.rustup",
     .program = "rustup",
     .parts = "@(toolchains|settings.toml)",
     .above = STRING_LIST("rust-toolchain", "rust-toolchain.toml", ".cargo/config.toml")},
    {.root = "$VOLTA_HOME:~/.volta",
     .parts = "@(bin|tools|layout.v*)",
     .variables = "VOLTA_@(HOME|FEATURE_PNPM|BYPASS)",
     .sets = STRING_LIST("VOLTA_UNSAFE_GLOBAL=1")},
    {.root = "$NVM_DIR:~/.nvm",
     .parts = "@(versions|alias|nvm.sh|nvm-exec)",
     .variables = "NVM_DIR",
     .above = STRING_LIST(".nvmrc")},
    {.root = "$SDKMAN_DIR:~/.sdkman",
     .parts = "@(candidates|bin|src|ext|etc|libexec|var|contrib)",
     .variables = "@(SDKMAN_?(CANDIDATES_)DIR|@(MAVEN|GRADLE|ANT|KOTLIN|SCALA|SBT|GROOVY)_HOME)"},
    /* What uv, pnpm and Corepack install is shown entry by entry, so that a run can add its own. */
    {.root = "$UV_PYTHON_INSTALL_DIR:" DATA("uv/python"),
     .program = "uv",
     .parts = "!(.*)",
     .is_closed = true,
     .above = STRING_LIST(".python-version", "uv.toml")},
    {.root = "$PNPM_HOME:" DATA("pnpm"),
     .program = "pnpm",
     .parts = "!(store)",
     .entered = ".tools?(/+([!/]))",
     .is_closed = true,
     .variables = "PNPM_HOME"},
    {.root = "$COREPACK_HOME:$XDG_CACHE_HOME/node/corepack:~/.cache/node/corepack",
     .program = "corepack",
     .parts = "@(v1|lastKnownGood.json)",
     .entered = "v1?(/+([!/]))",
     .copied = "lastKnownGood.json",
     .is_closed = true,
     .variables = "COREPACK_@(ENABLE_*|DEFAULT_TO_LATEST)"},
    /* Nix's daemon has its socket beside the store. */
    {.root = "$NIX_STORE_DIR:/nix/store",
     .is_closed = true,
     .variables = "@(NIX_@(CC|BINTOOLS|CFLAGS_*|LDFLAGS*|*_WRAPPER_TARGET_*|HARDENING_ENABLE|"
                  "STORE|LD|LD_LIBRARY_PATH)|LOCALE_ARCHIVE*|PKG_CONFIG_PATH*|CC|CXX)"},
    /* Homebrew's var holds its services' data and sockets. */
    {.signs = STRING_LIST("Cellar", "opt"),
     .parts = "@(bin|sbin|lib|libexec|include|share|etc|opt|Cellar|Caskroom|Homebrew|Library)",
     .is_closed = true,
     .variables = "HOMEBREW_@(PREFIX|CELLAR|REPOSITORY)"},
};

const struct settings_file settings_files[] = {
    {"$NPM_CONFIG_USERCONFIG:$npm_config_userconfig:~/.npmrc", SYNTAX_NPMRC, NULL},
    {CONFIG("pnpm/rc"), SYNTAX_NPMRC, NULL},
    {CONFIG("pnpm/config.yaml"), SYNTAX_YAML, NULL},
    {"~/.yarnrc", SYNTAX_YARNRC, NULL},
    {"~/.yarnrc.yml", SYNTAX_YAML, NULL},
    {"$PIP_CONFIG_FILE:" CONFIG("pip/pip.conf"), SYNTAX_INI, NULL},
    {"~/.pip/pip.conf", SYNTAX_INI, NULL},
    {"$UV_CONFIG_FILE:" CONFIG("uv/uv.toml"), SYNTAX_TOML, NULL},
    {CONFIG("uv/.python-version"), SYNTAX_VERSIONS, NULL},
    {"$CARGO_HOME/config.toml:~/.cargo/config.toml", SYNTAX_TOML, NULL},
    {"$CARGO_HOME/config:~/.cargo/config", SYNTAX_TOML, NULL},
    {"~/.m2/settings.xml", SYNTAX_XML, NULL},
    {"~/.m2/toolchains.xml", SYNTAX_XML, NULL},
    {"$GOENV:" CONFIG("go/env"), SYNTAX_NPMRC, NULL},
    {"$MISE_GLOBAL_CONFIG_FILE:$MISE_CONFIG_FILE:$MISE_CONFIG_DIR/config.toml:" CONFIG(
         "mise/config.toml"),
     SYNTAX_TOML, NULL},
    {"$MISE_CONFIG_DIR:" CONFIG("mise"), SYNTAX_TOML, "@(config.*|mise*|settings).toml"},
    {"$MISE_CONFIG_DIR:" CONFIG("mise"), SYNTAX_VERSIONS, "*.lock"},
    {"$MISE_CONFIG_DIR/conf.d:" CONFIG("mise/conf.d"), SYNTAX_TOML, "*.toml"},
    {"~/.tool-versions", SYNTAX_VERSIONS, NULL},
    {"$ASDF_CONFIG_FILE:~/.asdfrc", SYNTAX_NPMRC, NULL},
    {0},
};

const char *const trust_stores[] = {
    "$MISE_STATE_DIR/trusted-configs:" STATE("mise/trusted-configs"),
    "$MISE_STATE_DIR/ignored-configs:" STATE("mise/ignored-configs"),
    NULL,
};

const char settings_variables[] =
    "@(NPM_CONFIG_@(REGISTRY|PREFIX|CAFILE)|YARN_?(NPM_)REGISTRY?(_SERVER)|COREPACK_NPM_REGISTRY|"
    "@(PIP|UV)_@(?(EXTRA_)INDEX?(_URL)|DEFAULT_INDEX|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|"
    "?(BUILD_)CONSTRAINT|BREAK_SYSTEM_PACKAGES|OFFLINE|PYTHON?(_PREFERENCE|_DOWNLOADS))|"
    "GO@(PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB|FLAGS|TOOLCHAIN))";

const char keys_of_written_paths[] = "@(*prefix|*cache|*cache?(?)@(dir|folder)|*global?(?)folder|"
                                     "@(store|target|build|state|logs|global|global-bin)-dir|"
                                     "localRepository|GO@(PATH|BIN|TMPDIR))";

const char keys_of_read_paths[] = "@(*cafile?(path)|cert|PIP_CERT|cainfo|*find?links|*constraint)";

/* The caller's NAME=VALUE for an alternative that starts with $NAME, or NULL. */
static const char *variable_of(const char *alternative, char *const *env)
{
    size_t length = strcspn(alternative + 1, "/:");
    for (; *alternative == '$' && *env; env++)
        if (strncmp(*env, alternative + 1, length) == 0 && starts_with(*env + length, "=/"))
            return *env;
    return NULL;
}

int place_find(const char *place, char *const *env, const char *home, struct buf *out)
{
    int index = 0;
    for (; *place == '$' && !variable_of(place, env); index++)
        place = strchr(place, ':') + 1;
    const char *start = *place == '$'   ? strchr(variable_of(place, env), '=') + 1
                        : *place == '~' ? home
                                        : "";
    AUTO_BUF struct buf path = {0};
    place += strcspn(place, "/:");
    TRY(buf_printf(&path, "%s%.*s", start, (int)strcspn(place, ":"), place));
    return absolute_path("/", path.data, out) ?: index;
}

int place_default(const char *place, const char *home, struct buf *out)
{
    TRY(place_find(place, (char *[]){NULL}, home, out));
    return 0;
}

int place_record(const char *place, char *const *env, struct strings *out)
{
    for (; *place == '$'; place = strchr(place, ':') + 1) {
        const char *variable = variable_of(place, env);
        TRY(variable ? strings_add_once(out, variable) : 0);
    }
    return 0;
}
