/*
 * Tries a command in a workspace made from a directory, and brings its changes there if it
 * succeeds.
 *
 *     cc attempt.c -o attempt $(pkg-config --cflags --libs snapfs jansson)
 *     ./attempt ~/src/app 'make fix && make test'
 *
 * libsnapfs takes and gives JSON text, so any JSON library will do. This uses Jansson.
 */
#include <jansson.h>
#include <snapfs.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void complain(const char *text)
{
    json_t *answer = json_loads(text ? text : "", 0, NULL);
    const char *message = "out of memory, or an argument is not UTF-8", *hint = "";
    json_unpack(answer, "{s:{s:s, s?s}}", "error", "message", &message, "hint", &hint);
    fprintf(stderr, "attempt: %s%s%s\n", message, *hint ? "; " : "", hint);
    json_decref(answer);
}

/* Takes over `request`. Gives the result, or NULL once it has said why. */
static json_t *ask(snapfs *client, json_t *request)
{
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.output = STDOUT_FILENO;
    streams.errors = STDERR_FILENO;
    char *text = json_dumps(request, 0), *answer = NULL;
    json_t *result = NULL;
    if (text && snapfs_request(client, text, &streams, &answer) == 0)
        result = json_loads(answer, 0, NULL);
    else
        complain(answer);
    free(answer);
    free(text);
    json_decref(request);
    return result;
}

/* Gives 0 if the command succeeded and its changes are in the directory, and otherwise 1. */
static int try_in(snapfs *client, const char *workspace, const char *command)
{
    json_t *run = ask(client, json_pack("{s:s, s:s, s:[sss]}", "verb", "run", "workspace",
                                        workspace, "command", "sh", "-c", command));
    json_t *status = json_object_get(run, "exit"), *applied = NULL;
    if (json_is_integer(status) && json_integer_value(status) == 0)
        applied = ask(client, json_pack("{s:s, s:s}", "verb", "apply", "ref", workspace));
    int failed = !applied || json_array_size(json_object_get(applied, "conflicts")) > 0;
    if (failed)
        puts("the directory is as it was");
    else
        printf("files changed: %lld\n", json_integer_value(json_object_get(applied, "changed")));
    json_decref(applied);
    json_decref(run);
    return failed;
}

static int attempt(snapfs *client, const char *directory, const char *command)
{
    char name[32];
    snprintf(name, sizeof(name), "attempt-%d", getpid());
    json_t *made =
        ask(client, json_pack("{s:s, s:s, s:s}", "verb", "init", "path", directory, "name", name));
    if (!made)
        return 2;
    json_decref(made);
    int status = try_in(client, name, command);
    json_decref(ask(client, json_pack("{s:s, s:[s]}", "verb", "rm", "targets", name)));
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: attempt DIR COMMAND (with libsnapfs %s)\n", snapfs_version());
        return 2;
    }
    snapfs *client;
    char *problem;
    if (snapfs_connect(NULL, SNAPFS_SEND_CONTEXT, &client, &problem) < 0) {
        complain(problem);
        free(problem);
        return 2;
    }
    int status = attempt(client, argv[1], argv[2]);
    snapfs_close(client);
    return status;
}
