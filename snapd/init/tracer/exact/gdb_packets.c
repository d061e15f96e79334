/* The framing of gdb's remote protocol: $DATA#CHECKSUM, with a + for each until gdb turns that off.
 */
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/gdb.h"

#include <stdarg.h>
#include <sys/socket.h>

enum {
    INTERRUPT = 3
};

/* The tracer's end kills all that it traces. */
static char next_byte(const struct gdb *gdb)
{
    char byte;
    if (read_full(gdb->socket, &byte, 1) != 1)
        _exit(0);
    return byte;
}

/* A socket does not garble, so the checksum is passed over. */
void gdb_receive(struct gdb *gdb, struct buf *packet)
{
    buf_free(packet);
    while (next_byte(gdb) != '$')
        continue;
    for (char byte; (byte = next_byte(gdb)) != '#';)
        buf_add(packet, &byte, 1);
    next_byte(gdb);
    next_byte(gdb);
    if (!gdb->skips_acknowledgements)
        write_all(gdb->socket, "+", 1);
}

void gdb_send(struct gdb *gdb, const struct buf *packet)
{
    AUTO_BUF struct buf framed = {0};
    uint8_t sum = 0;
    buf_add(&framed, "$", 1);
    for (size_t i = 0; i < packet->length; i++) {
        char byte = packet->data[i];
        if (byte && strchr("$#}*", byte))
            buf_printf(&framed, "}%c", byte ^ 0x20);
        else
            buf_add(&framed, &byte, 1);
    }
    for (size_t i = 1; i < framed.length; i++)
        sum += (uint8_t)framed.data[i];
    if (buf_printf(&framed, "#%02x", sum) < 0 ||
        write_all(gdb->socket, framed.data, framed.length) < 0)
        _exit(0);
}

void gdb_send_text(struct gdb *gdb, const char *format, ...)
{
    struct buf packet = {0};
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&packet.data, format, arguments);
    va_end(arguments);
    if (length < 0)
        _exit(1);
    packet.length = (size_t)length;
    gdb_send(gdb, &packet);
    free(packet.data);
}

void gdb_add_hex(struct buf *out, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buf_printf(out, "%02x", ((const uint8_t *)bytes)[i]);
}

void gdb_print(struct gdb *gdb, const char *text)
{
    AUTO_BUF struct buf line = {0}, hex = {0};
    buf_printf(&line, "snapfs: %s\n", text);
    gdb_add_hex(&hex, line.data, line.length);
    if (gdb->waits)
        gdb_send_text(gdb, "O%s", buf_text(&hex));
}

/* Before the first stop, what gdb has sent is its first packet, and is left for gdb_receive(). */
bool gdb_asks_to_interrupt(struct gdb *gdb)
{
    char byte = 0;
    if (recv(gdb->socket, &byte, 1, MSG_DONTWAIT | (gdb->waits ? 0 : MSG_PEEK)) == 0)
        _exit(0);
    return gdb->waits && byte == INTERRUPT;
}
