/* The runs that `up` starts: which options each gets, and when a live one is out of date. */
#pragma once

#include "snapd/up/setup.h"
#include "snapd/up/up.h"

/* One service that is to be up. */
struct service_launch {
    const struct service *service;
    struct run_options options;
    struct digest definition;
    struct readiness readiness; /* its run is 0 until it has one */
    bool is_wanted, is_ready;
};

/* Fills in the options and the definition. Needs the workspace's turn. */
int launch_plan(const struct caller *caller, const struct up_request *request,
                const struct project *project, struct digest setup, struct service_launch *launch);

/* These start a detached run. */
int launch_service(const struct caller *caller, const struct up_request *request,
                   struct service_launch *launch);
int launch_setup(const struct caller *caller, const struct up_request *request,
                 const struct project *project, struct digest digest, json_int_t *run);
