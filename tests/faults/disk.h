/*
 * What a disk would hold of a store after a power cut. Of each file and directory it remembers what
 * was last synced; anything else may or may not have got there, sector by sector and name by name.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts to follow a store whose directory is empty. */
void disk_watch(const char *store);
void disk_forget(void);

void disk_note_sync(int fd);
void disk_note_synced_write(int fd, size_t length, uint64_t offset);

/* Takes a file's unsynced writes back, as the kernel may when it could not write them. */
void disk_drop_unsynced(int fd);

/* Makes a copy of the store, in which each unsynced change has survived with this likelihood. */
void disk_cut_power(const char *copy, unsigned per_mille);
