/* The name server of a run that has --allow. */
#pragma once

#include "snapd/sandbox/network.h"

#define RESOLVER_CONFIGURATION "nameserver 127.0.0.53\n"

bool resolver_is_at(const union address *address);

/* Gives the private network the addresses that stand in for names. Names resolve even if that
 * fails. */
void resolver_add_addresses(struct network *network);

/* Whether resolver_add_addresses() makes this an address of the private network itself. */
bool resolver_added(const union address *address);

/* The name that an address stands for, with the address's port; or else the address itself. */
struct endpoint resolver_target(struct network *network, const union address *address);

/* From now on, answers what this UDP socket of the run sends to the resolver's address. */
int resolver_adopt(struct network *network, int client);

/* Answers the queries on a TCP connection until it ends. */
int resolver_serve_stream(struct network *network, int client);

/* Notes as denied the names whose look-ups found no server. `errors` is keeper_icmp_socket(). */
void resolver_note_unanswered(struct network *network, int errors);
