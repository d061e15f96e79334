/* What snapfs.yaml and a Procfile say. They come with a repository, and so are not trusted. */
#pragma once

#include "snapd/project/project_image.h"
#include "snapd/project/setting.h"

#define PROJECT_FILE "snapfs.yaml"
#define PROCFILE "Procfile"

struct dependency {
    char *name;
    size_t line;
    bool must_complete;
    size_t index; /* of that service */
};

struct service {
    char *name;
    size_t line;
    struct strings command;
    char *ready; /* a shell command, or NULL */
    uint16_t ready_port;
    int64_t ready_timeout; /* in nanoseconds; 0 is none */
    ARRAY(struct dependency) depends_on;
    bool is_task;     /* it is ready when it has exited with 0 */
    bool is_of_image; /* it is the image's ENTRYPOINT and CMD */
    int rank;         /* from 1 up, and above those of all that it depends on */
};

struct project_file {
    const char *directory; /* borrowed, or NULL: where its relative paths of the host start */
    bool exists;
    const char *services_from; /* the name of the file that lists them, or NULL */
    char *setup, *test;
    struct strings inputs, protect;
    struct project_settings settings;
    ARRAY(struct service) services;
    struct project_image image;
};

#define AUTO_PROJECT_FILE AUTO(project_file_release)
void project_file_release(struct project_file *file);

/* These add to a file whose `directory` is set. */
int project_file_parse_yaml(const struct caller *caller, const struct buf *text,
                            struct project_file *file);
int project_file_parse_procfile(const struct caller *caller, const struct buf *text,
                                struct project_file *file);

/* Reads only the keys about the image, so that a mistake in another is not seen. */
int project_file_parse_image(const struct caller *caller, const struct buf *text,
                             struct project_file *file);

/* Returns NULL if there is none. */
struct service *project_file_service(const struct project_file *file, const char *name);

/* Offers the nearest name, or else lists them, in an error whose message is set. */
void project_file_suggest(const struct project_file *file, const char *name, struct error *error);

/* Appends "did you mean" to a message, if `nearest` is not NULL. */
void error_suggest(struct error *error, const char *nearest);

/* The file that has a setting. */
static inline const char *setting_file(const struct project_file *file,
                                       const struct project_setting *setting)
{
    return setting->service ? file->services_from : PROJECT_FILE;
}

/* The rest is for the two parsers. A service that is added is the last. */
int project_file_add_service(struct project_file *file, const char *name, size_t line,
                             struct error *error);
int project_file_add_setting(const struct caller *caller, struct project_file *file,
                             struct project_setting setting, const char *value);
int service_set_script(struct service *service, const char *script);

/* Resolves the dependencies, and ranks the services. */
int project_file_link(struct project_file *file, struct error *error);

/* Returns NULL if no run option has this flag or this field. */
const struct run_option *run_option_named(const char *name);
