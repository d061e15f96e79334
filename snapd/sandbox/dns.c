#include "snapd/sandbox/dns.h"

#include <resolv.h>

enum {
    FLAGS = 2, /* offsets in the header */
    CODE = 3,
    QUESTIONS = 4,
    ANSWERS = 6,

    IS_REPLY = 0x80, /* at FLAGS */
    OPERATION = 0x78,
    IS_CUT = 0x02,
    WANTS_RECURSION = 0x01,
    HAS_RECURSION = 0x80, /* at CODE */

    TIME_TO_LIVE = 60, /* seconds */
};

static uint16_t number_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

int dns_parse(const uint8_t *bytes, size_t length, struct dns_query *out)
{
    if (length <= NS_HFIXEDSZ || bytes[FLAGS] & (IS_REPLY | OPERATION) ||
        number_at(bytes + QUESTIONS) != 1)
        return -EINVAL;
    char name[NS_MAXDNAME];
    int size = dn_expand(bytes, bytes + length, bytes + NS_HFIXEDSZ, name, sizeof(name));
    size_t end = NS_HFIXEDSZ + (size_t)size + NS_QFIXEDSZ;
    if (size < 0 || end > length || number_at(bytes + end - NS_INT16SZ) != ns_c_in)
        return -EINVAL;
    *out = (struct dns_query){bytes, end, .type = number_at(bytes + end - NS_QFIXEDSZ)};
    if (endpoint_parse(name, false, &out->name) < 0 || strcasecmp(name, out->name.host) != 0)
        out->name = (struct endpoint){0};
    return 0;
}

static void keep_question(const struct dns_query *query, struct buf *reply)
{
    buf_resize(reply, query->length);
    memset(reply->data + ANSWERS, 0, NS_HFIXEDSZ - ANSWERS);
}

int dns_reply(const struct dns_query *query, ns_rcode code, const struct in_addr *address,
              struct buf *out)
{
    /* The name, as a pointer to the question's; then type, class, time to live and length. */
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TIME_TO_LIVE, 0, NS_INADDRSZ};
    buf_free(out);
    TRY(buf_add(out, query->bytes, query->length));
    keep_question(query, out);
    out->data[FLAGS] = (char)(IS_REPLY | (query->bytes[FLAGS] & WANTS_RECURSION));
    out->data[CODE] = (char)(HAS_RECURSION | code);
    out->data[ANSWERS + 1] = (char)(address != NULL);
    return address ? buf_add(out, record, sizeof(record)) ?: buf_add(out, address, sizeof(*address))
                   : 0;
}

/* Some clients vary the case of the name, and expect to get theirs back. */
int dns_adopt_reply(const struct dns_query *query, struct buf *reply)
{
    if (reply->length < query->length)
        return -EINVAL;
    memcpy(reply->data, query->bytes, NS_INT16SZ);
    memcpy(reply->data + NS_HFIXEDSZ, query->bytes + NS_HFIXEDSZ, query->length - NS_HFIXEDSZ);
    return 0;
}

void dns_fit_datagram(const struct dns_query *query, struct buf *reply)
{
    if (reply->length <= NS_PACKETSZ)
        return;
    keep_question(query, reply);
    reply->data[FLAGS] |= IS_CUT;
}
