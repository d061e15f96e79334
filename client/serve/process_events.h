/*
 * A command's events, to which any number of requests subscribe. The command is held up only while
 * all of them are behind, and one that falls far behind another is cut off.
 */
#pragma once

#include "client/serve/http.h"

struct events;

struct events *events_new(void);
void events_release(struct events *events);

/* These two take over `fields`. The first only appends the event's message. */
int event_add(struct buf *out, const char *kind, json_t *fields);
int events_publish(struct events *events, const char *kind, json_t *fields);

/* Takes over the last messages, which each subscriber then gets. With none, streams are cut off. */
void events_end(struct events *events, struct buf last);
void events_await_end(struct events *events, int64_t patience);

/* Keeps the events for a request until it ends. The second replies with them. */
int events_subscribe(struct request *request, struct events *events);
int events_reply(struct request *request);
