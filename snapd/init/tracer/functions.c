#include "snapd/init/tracer/functions.h"

#include "snapd/init/tracer/instruction.h"

#include <elf.h>
#include <string.h>

#define GO_TABLE_MAGIC 0xfffffff0 /* since Go 1.18; 1.20 set the last bit */

enum {
    MOST_SEGMENTS = 8
};

struct walk {
    const uint8_t *file;
    size_t size;
    Elf64_Phdr code[MOST_SEGMENTS];
    size_t code_count;
    function_visitor *visit;
    void *context;
};

struct go_table {
    uint32_t magic, sizes;
    uint64_t function_count, file_count, text, names, units, files, values, functions;
};

static bool fits(const struct walk *walk, uint64_t offset, uint64_t length)
{
    return length <= walk->size && offset <= walk->size - length;
}

static bool take(const struct walk *walk, uint64_t offset, void *out, size_t length)
{
    return fits(walk, offset, length) && memcpy(out, walk->file + offset, length);
}

/* Empty if it does not end within the file. */
static const char *text_at(const struct walk *walk, uint64_t offset)
{
    return offset < walk->size && memchr(walk->file + offset, 0, walk->size - offset)
               ? (const char *)walk->file + offset
               : "";
}

static void offer(const struct walk *walk, uint64_t address, uint32_t size, const char *go_name)
{
    for (const Elf64_Phdr *code = walk->code; code < walk->code + walk->code_count; code++) {
        uint64_t within = address - code->p_vaddr, offset = code->p_offset + within;
        if (within < code->p_filesz && size <= code->p_filesz - within &&
            fits(walk, offset, (uint64_t)size + INSTRUCTION_ROOM))
            walk->visit(walk->context, &(struct function){offset, size, go_name});
    }
}

/* Compilers for x86-64 give a function's start in four bytes, as a distance. */
static void walk_frames(const struct walk *walk, const Elf64_Shdr *section)
{
    struct {
        uint32_t length, parent;
        int32_t start;
        uint32_t size;
    } frame;
    for (uint64_t at = 0; at + sizeof(frame) <= section->sh_size &&
                          take(walk, section->sh_offset + at, &frame, sizeof(frame));
         at += sizeof(frame.length) + frame.length)
        if (frame.length && frame.parent)
            offer(walk, section->sh_addr + at + 8 + (uint64_t)(int64_t)frame.start, frame.size,
                  NULL);
}

/* The table's own `text` may await relocation, so it is used only if it is filled in. */
static void walk_go(const struct walk *walk, const Elf64_Shdr *section, uint64_t text)
{
    struct go_table table;
    struct {
        uint32_t start, details, end;
    } entry;
    uint32_t name;
    if (!take(walk, section->sh_offset, &table, sizeof(table)) ||
        (table.magic & ~1U) != GO_TABLE_MAGIC || !(text = table.text ?: text))
        return;
    uint64_t functions = section->sh_offset + table.functions;
    for (uint64_t i = 0;
         i < table.function_count && take(walk, functions + i * 8, &entry, sizeof(entry)) &&
         take(walk, functions + entry.details + 4, &name, sizeof(name));
         i++)
        offer(walk, text + entry.start, entry.end - entry.start,
              text_at(walk, section->sh_offset + table.names + name));
}

static bool take_section(const struct walk *walk, const Elf64_Ehdr *header, size_t index,
                         Elf64_Shdr *out)
{
    return index < header->e_shnum &&
           take(walk, header->e_shoff + index * sizeof(*out), out, sizeof(*out));
}

void functions_visit(const uint8_t *file, size_t size, function_visitor *visit, void *context)
{
    struct walk walk = {.file = file, .size = size, .visit = visit, .context = context};
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr names, section, go = {0};
    if (!take(&walk, 0, &header, sizeof(header)) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64 ||
        !take_section(&walk, &header, header.e_shstrndx, &names))
        return;
    for (size_t i = 0; i < header.e_phnum && walk.code_count < MOST_SEGMENTS; i++)
        if (take(&walk, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)) &&
            segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            walk.code[walk.code_count++] = segment;
    uint64_t text = 0;
    bool has_c = false;
    for (size_t i = 0; take_section(&walk, &header, i, &section); i++) {
        const char *name = text_at(&walk, names.sh_offset + section.sh_name);
        if (strcmp(name, ".eh_frame") == 0) {
            walk_frames(&walk, &section);
            has_c = true;
        } else if (strcmp(name, ".text") == 0) {
            text = section.sh_addr;
        } else if (strstr(name, ".gopclntab")) {
            go = section;
        }
    }
    if (go.sh_size) /* C code may come before Go's in the section */
        walk_go(&walk, &go, has_c ? 0 : text);
}
