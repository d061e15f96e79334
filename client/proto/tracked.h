/*
 * The store's list of tracked directories, which a client can read without a daemon. It is a
 * directory with a file for each. A file holds the workspace's name, directly followed by the
 * absolute path.
 */
#pragma once

#define TRACKED_LIST "tracked"
