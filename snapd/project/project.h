/*
 * A workspace's project file, and the run options that follow from it.
 *
 * A run can write the workspace's copy, so that gives only what stays inside the sandbox. Grants
 * come from the copy in the origin, and count only if the user has trusted them there.
 */
#pragma once

#include "snapd/catalog/records.h"
#include "snapd/project/project_file.h"

/* Clients get the code "untrusted". */
#define EUNTRUSTED EKEYREJECTED

struct project {
    struct workspace_record record;
    struct project_file file;     /* the workspace's */
    struct project_file granting; /* the origin's */
    struct strings trusted;
    bool file_is_wrong; /* loading failed on a mistake in the workspace's own copy */
};

#define AUTO_PROJECT AUTO(project_release)
void project_release(struct project *project);

enum project_parts {
    WITHOUT_PROCFILE,
    WITH_PROCFILE, /* and, if there are no other services, the image's command */
};

/* For any ref. `out` starts as all zeroes. A project need not have a file. */
int project_load(const struct caller *caller, const char *ref, enum project_parts parts,
                 struct project *out);

/* Reads the files of a directory of the host, which `out->directory` names. */
int project_read_directory(const struct caller *caller, enum project_parts parts,
                           struct project_file *out);

/*
 * The image that a directory of the host asks for: in its snapfs.yaml, or without one in a
 * devcontainer.json. After -EINVAL, `out->file` is set if the file is known to name one.
 */
int project_read_image(const struct caller *caller, const char *directory,
                       struct project_image *out);

/* Returns 1 if a setting of `granting` is a grant that is in force. */
int project_grants(const struct project *project, const struct project_setting *setting);

/* What the file gives every run, and then, unless it is NULL, one service. */
int project_options(const struct project *project, const char *service, struct run_options *out,
                    struct error *error);

/* Says which settings matter to a caller. NULL stands for those at the top of the file. */
struct setting_filter {
    bool (*matters)(const void *context, const struct project_setting *setting);
    const void *context;
};

/* Returns -EUNTRUSTED, and lists them, if there are grants that the user has yet to trust. */
int project_check_trust(const struct project *project, const struct setting_filter *filter,
                        struct error *error);

/* Adds a sentence for each grant that the workspace asks for, and that its services go without. */
int project_list_withheld(const struct project *project, const struct setting_filter *filter,
                          struct strings *out);

/*
 * The defaults of a run in a workspace, or on a fork of `at`: the file's, and over them those of
 * `snapfs config`. A run must be able to mend the file, so what is wrong with that is no error. It
 * is appended to `problem`.
 */
int project_run_defaults(const struct caller *caller, const char *workspace, const char *at,
                         struct run_options *out, struct buf *problem);
