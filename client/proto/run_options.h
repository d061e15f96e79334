/*
 * The one table of run options. It gives the struct that the daemon acts on, the fields of requests
 * and stored records, the command line's flags with their help and completions, the MCP schema, and
 * (through tools/python-options) the Python package's keywords.
 *
 * With no flags, only the user can set an option: a pull drops it and says so, no MCP tool takes
 * it, and an MCP client cannot replay or restart a run that had it unless the user grants it too.
 * In snapfs.yaml, any option that is neither TRAVELS nor LOCAL needs `snapfs trust`.
 */
#pragma once

#include "client/proto/schema.h"

/* What a value must look like. snapd/core/options.c checks each. */
enum option_syntax {
    SYNTAX_ANY,
    SYNTAX_DURATION,
    SYNTAX_SIZE,
    SYNTAX_MEMORY,
    SYNTAX_OUTPUT_SIZE,
    SYNTAX_CPUS,
    SYNTAX_PIDS,
    SYNTAX_COUNT,
    SYNTAX_SEED,
    SYNTAX_NETWORK,
    SYNTAX_HOSTS, /* separated by commas */
    SYNTAX_PORTS,
    SYNTAX_VARIABLE, /* a later one with the same name replaces it */
    SYNTAX_SECRET,
    SYNTAX_HOST_PATH, /* kept as an absolute path */
    SYNTAX_DIRECTORY,
    SYNTAX_TOP_DIRECTORY,
    SYNTAX_RUN_DIRECTORY,
};

/* Besides these, TRAVELS lets a pull bring the option. */
enum {
    LOCAL = FIELD_FLAGS,           /* it grants nothing, and a pull drops it without a word */
    HARMLESS = FIELD_FLAGS << 1,   /* an MCP client may repeat a run that had it */
    LIMIT = FIELD_FLAGS << 2,      /* an MCP client may repeat it unless another limit is set */
    NO_KEYWORD = FIELD_FLAGS << 3, /* Python offers it in another way */
};

/*
 * X(member, type, syntax, flags, flag's name, letter, value's name, help, ...)
 *
 * The type is TEXT, LIST, NUMBER or FLAG. What follows the help sets more members of struct
 * run_option. Values stay as the user wrote them.
 */
/* clang-format off */
#define RUN_OPTIONS(X) \
    X(timeout, TEXT, DURATION, TRAVELS | LIMIT, "timeout", 0, "TIME", \
      "stop the run after this long (default 30m; none if interactive or detached)") \
    X(memory, TEXT, MEMORY, TRAVELS | LIMIT, "memory", 0, "SIZE", \
      "stop the run if it uses more memory (default: 3/4 of the machine's)") \
    X(cpus, TEXT, CPUS, TRAVELS | LIMIT, "cpus", 0, "N", \
      "limit the run to this many CPUs, such as 1.5") \
    X(pids, NUMBER, PIDS, TRAVELS | LIMIT, "pids", 0, "N", \
      "limit its processes and threads (default 8192)") \
    X(disk, TEXT, SIZE, TRAVELS | LIMIT, "disk", 0, "SIZE", \
      "stop the run if the workspace grows by more (default 64G); 0 lifts any limit") \
    X(keep_output, TEXT, OUTPUT_SIZE, TRAVELS | HARMLESS, "keep-output", 0, "SIZE", \
      "store this much of each output stream, from both ends (default 4M)") \
    X(env, LIST, VARIABLE, TRAVELS, "env", 'e', "NAME[=VALUE]", \
      "set a variable; without VALUE, pass on yours") \
    X(secret, LIST, SECRET, 0, "secret", 0, "NAME", \
      "pass on your variable, and mask its value in logs and records") \
    X(cwd, TEXT, DIRECTORY, TRAVELS | HARMLESS, "cwd", 0, "DIR", \
      "start in DIR (default: the project's top, or the image's WORKDIR)") \
    X(user, TEXT, ANY, TRAVELS | LIMIT, "user", 0, "USER[:GROUP]", \
      "run as this user of the image (default: its USER)") \
    X(ro, LIST, HOST_PATH, 0, "ro", 0, "HOSTPATH", \
      "mount this host path read-only") \
    X(scratch, LIST, TOP_DIRECTORY, TRAVELS | HARMLESS, "scratch", 0, "/NAME", \
      "add this writable directory; without an image, it is /tmp/NAME") \
    X(private, LIST, RUN_DIRECTORY, TRAVELS | HARMLESS, "private", 0, "/DIR", \
      "mount an empty tmpfs there that no other run can reach") \
    X(device, LIST, HOST_PATH, 0, "device", 0, "PATH", \
      "pass through this host device, such as /dev/kvm or /dev/dri") \
    X(nested, FLAG, ANY, 0, "nested", 0, NULL, \
      "allow user namespaces, for sandboxes such as bubblewrap's and Chromium's") \
    X(profile, TEXT, ANY, 0, "profile", 0, "AGENT", \
      "use the settings, login and network of an agent, such as claude") \
    X(net, TEXT, NETWORK, 0, "net", 0, "none|host", \
      "none: only a private loopback (the default); host: the host's network", .grants_nothing = "none") \
    X(allow, LIST, HOSTS, 0, "allow", 0, "HOST[:PORT]", \
      "allow this host, *.domain, or a set of registries such as @npm") \
    X(publish, LIST, PORTS, HARMLESS, "publish", 'p', "[HOSTPORT:]PORT", \
      "forward a port of the host's loopback to the run") \
    X(detach, FLAG, ANY, LOCAL | HARMLESS | NO_KEYWORD, "detach", 'd', NULL, \
      "run in the background, and print the run's id") \
    X(linger, FLAG, ANY, LOCAL | HARMLESS, "linger", 0, NULL, \
      "keep the command's background processes alive until snapfs stop") \
    X(discard, FLAG, ANY, LOCAL | HARMLESS | NO_KEYWORD, "discard", 0, NULL, \
      "run on a temporary fork, and keep no changes", .for_models = "Run on a temporary fork, and keep no changes") \
    X(record, FLAG, ANY, TRAVELS | HARMLESS, "record", 0, NULL, \
      "record thread order, clocks and random numbers, for replay", \
      .for_models = "Record thread order, clocks and random numbers, for replay") \
    X(parallel, FLAG, ANY, TRAVELS | HARMLESS, "parallel", 0, NULL, \
      "record on all CPUs, without the order of threads") \
    X(seed, NUMBER, SEED, TRAVELS | HARMLESS, "seed", 0, "N", \
      "record, with N as the random seed")

/* What only `snapfs config` takes. */
#define WORKSPACE_OPTIONS(X) \
    X(checkpoint, TEXT, DURATION, LOCAL | HARMLESS, "checkpoint", 0, "TIME", \
      "snapshot changes this often (default 60s; 0 for never)") \
    X(keep, NUMBER, COUNT, LOCAL | HARMLESS, "keep", 0, "N", \
      "keep the snapshots of this many steps (default 500; 0 for all)") \
    X(keep_for, TEXT, DURATION, LOCAL | HARMLESS, "keep-for", 0, "TIME", \
      "and for no longer than this (default 7d; 0 for ever)")

#define MEMBER_TEXT char *
#define MEMBER_LIST struct strings
#define MEMBER_NUMBER struct optional_number
#define MEMBER_FLAG struct optional_flag
#define AS_MEMBER(member, type, ...) MEMBER_##type member;

struct run_options {
    RUN_OPTIONS(AS_MEMBER)
    WORKSPACE_OPTIONS(AS_MEMBER)

    /* No request can set these. */
    bool pulled;      /* the run came from a remote, or repeats one that did */
    char *git_config; /* the git identity that it brought */
};
/* clang-format on */

extern const struct schema run_options_schema;

#define AUTO_RUN_OPTIONS AUTO(run_options_release)
DEFINE_RELEASE(run_options_release, run_options, run_options_schema)

/* One row of the tables above. */
struct run_option {
    struct field field;
    const char *flag; /* without its dashes */
    enum option_syntax syntax;
    const char *for_models;     /* its description, if the MCP tool `run` takes it */
    const char *grants_nothing; /* a value that is the same as leaving it out */
};

/* Both tables, up to a NULL flag. */
extern const struct run_option run_option_table[];

#define EACH_RUN_OPTION(option) \
    for (const struct run_option *option = run_option_table; option->flag; option++)
