/* The matcher is bare code, with its entry first. */
OUTPUT_FORMAT(binary)
SECTIONS {
    .text 0x2000 : { *(.entry) *(.text .text.* .rodata .rodata.*) }
    /DISCARD/ : { *(*) }
}
