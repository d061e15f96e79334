#include "client/serve/routes.h"

#include "client/serve/access.h"
#include "client/serve/encoding.h"
#include "client/serve/rpc.h"
#include "client/serve/sandboxes.h"

int routes_find_sandbox(struct request *request)
{
    request->sandbox = sandbox_find(request->parameter.text, false);
    return request->sandbox ? 0
                            : FAIL(&request->error, -ENOENT, "sandbox \"%s\" not found",
                                   request->parameter.text);
}

static int no_route(struct request *request)
{
    return FAIL_HINT(&request->error, request->style == STYLE_REST ? -ENOENT : -ENOTSUP,
                     "docs/serve.md lists what is not supported",
                     "snapfs serve does not support %s %s", request->method, request->path);
}

static int reply_healthy(struct request *request)
{
    if (request->sandbox)
        TRY(sandbox_check(request->sandbox, &request->error));
    return http_reply_done(request);
}

static const struct route health_routes[] = {{"GET", "/health", reply_healthy}, {0}};

static int route_among(struct request *request, const struct route *const *tables)
{
    for (; *tables; tables++)
        if (http_route(request, *tables) == 0)
            return 0;
    return no_route(request);
}

#define ROUTE_AMONG(request, ...) \
    route_among(request, (const struct route *const[]){__VA_ARGS__, health_routes, NULL})

static int route_transfer(struct request *request)
{
    if (strcmp(request->method, "POST") == 0)
        return upload_begin(request);
    request->handle = download;
    return strcmp(request->method, "GET") == 0
               ? 0
               : FAIL(&request->error, -EINVAL, "/files supports only GET and POST");
}

static int route_envd(struct request *request)
{
    if (strcmp(request->path, "/files") == 0)
        return route_transfer(request);
    const char *type = http_header(request, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "";
    if (request->style == STYLE_RPC && !starts_with(type, JSON_TYPE))
        return FAIL(&request->error, -EMEDIUMTYPE, "snapfs serve supports only JSON, not \"%s\"",
                    type);
    return ROUTE_AMONG(request, process_routes, file_routes, watch_routes);
}

static int route_in_sandbox(struct request *request, const char *id)
{
    request->sandbox_id = strdup(id);
    request->sandbox = sandbox_find(id, false);
    if (!request->sandbox || !sandbox_is_running(request->sandbox))
        return FAIL(&request->error, NOT_RUNNING, SANDBOX_GONE);
    return request->port == PORT_ENVD          ? route_envd(request)
           : request->port == PORT_INTERPRETER ? ROUTE_AMONG(request, interpreter_routes)
                                               : ports_begin(request);
}

static bool has_key(const struct request *request)
{
    return access_equal(http_header(request, "X-API-Key"), settings.key.text);
}

/* The SDKs send only the traffic token with their calls on contexts. */
static bool has_token(const struct request *request, const char *id)
{
    bool is_traffic = request->port == PORT_INTERPRETER ? starts_with(request->path, "/contexts")
                                                        : request->port != PORT_ENVD;
    return access_equal(http_header(request, "X-Access-Token"), access_token(id).text) ||
           (is_traffic && access_equal(http_header(request, "E2B-Traffic-Access-Token"),
                                       access_traffic_token(id).text));
}

static bool is_public(const char *id)
{
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_find(id, false);
    return !sandbox ||
           !json_is_false(json_object_get(sandbox->record.network, "allowPublicTraffic"));
}

/* The name that getHost() gives opens the sandbox's own servers, and nothing else. */
static bool name_opens(const struct host *host)
{
    return settings.is_loopback && host->port && host->port != PORT_ENVD &&
           host->port != PORT_INTERPRETER &&
           access_equal(host->domain, access_domain(host->id.text).text);
}

/* Browsers name the page that asks. Only one that the same sandbox served may do so. */
static int check_origin(struct request *request, const struct host *host)
{
    const char *origin = http_header(request, MHD_HTTP_HEADER_ORIGIN);
    const char *name = origin ? strstr(origin, "://") : NULL;
    struct host page;
    host_read(name ? name + strlen("://") : "", &page);
    return !origin || (name_opens(host) && name_opens(&page) &&
                       strcmp(page.id.text, host->id.text) == 0)
               ? 0
               : FAIL(&request->error, -EACCES, "requests from web pages are not allowed");
}

/* A signed URL does not say which sandbox it is for. */
static int route_signed(struct request *request, bool *is_known)
{
    AUTO_SANDBOXES struct sandbox_list list = {0};
    TRY(sandboxes_list(false, &list));
    const char *expiry = http_query(request, "signature_expiration");
    ARRAY_EACH (sandbox, &list) {
        if (!access_is_signed(request, (*sandbox)->record.id))
            continue;
        if (expiry && strtoll(expiry, NULL, 10) < clock_wall() / SECOND)
            return FAIL(&request->error, UNAUTHENTICATED, "signature is already expired");
        *is_known = true;
        request->port = PORT_ENVD;
        return route_in_sandbox(request, (*sandbox)->record.id);
    }
    return FAIL(&request->error, UNAUTHENTICATED, "invalid signature");
}

static int read_port(struct request *request, const struct host *host)
{
    const char *given = http_header(request, "E2b-Sandbox-Port");
    int64_t port = host->port ?: PORT_ENVD;
    if (!host->port && given && (number_read(given, UINT16_MAX, &port) < 0 || !port))
        return FAIL(&request->error, -EINVAL, "E2b-Sandbox-Port is not a port");
    request->port = (unsigned)port;
    if (port == PORT_ENVD &&
        (starts_with(request->path, "/process.") || starts_with(request->path, "/filesystem.")))
        request->style =
            starts_with(http_header(request, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "", RPC_STREAM_TYPE)
                ? STYLE_RPC_STREAM
                : STYLE_RPC;
    return 0;
}

int routes_choose(struct request *request, bool *is_known)
{
    struct host host;
    host_read(http_header(request, MHD_HTTP_HEADER_HOST) ?: "", &host);
    /* With TLS, the certificate keeps out a page whose name was made to lead here. */
    if (!host.is_loopback && !settings.has_tls)
        return FAIL(&request->error, -EACCES,
                    "the Host header must be localhost or a loopback address");
    TRY(check_origin(request, &host));
    const char *id = host.port ? host.id.text : http_header(request, "E2b-Sandbox-Id");
    TRY(id ? read_port(request, &host) : 0);
    if ((!id || request->port == PORT_ENVD) && strcmp(request->path, "/files") == 0 &&
        http_query(request, "signature"))
        return route_signed(request, is_known);
    *is_known =
        has_key(request) || (id && has_token(request, id)) || (name_opens(&host) && is_public(id));
    if (!*is_known && name_opens(&host))
        return FAIL(&request->error, -EACCES, "this sandbox's ports need E2B-Traffic-Access-Token");
    if (!*is_known)
        return id ? FAIL(&request->error, UNAUTHENTICATED,
                         "the sandbox's token is missing or wrong")
                  : FAIL_HINT(&request->error, UNAUTHENTICATED,
                              "snapfs serve prints E2B_API_KEY when it starts",
                              "the API key is missing or wrong");
    return id ? route_in_sandbox(request, id)
              : ROUTE_AMONG(request, sandbox_routes, listing_routes, metrics_routes);
}
