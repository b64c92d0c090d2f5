// Built into the ELF seeds: inlined calls for DWARF, a frame to unwind, and a function table as Go 1.20 lays it out.

static inline __attribute__((always_inline)) int square(volatile int *number) { return *number * *number; }

__attribute__((noinline)) int total(int count) {
    volatile int numbers[count];
    return square(numbers) + square(numbers + 1);
}

#ifdef __cplusplus
extern "C" void _start() {
    for (;;) [](volatile int count) { total(square(&count)); }(3);
}
#else
void _start(void) {
    for (;;) total(total(3));
}
#endif

#ifdef GO_TABLE
__asm__(".section .gopclntab, \"a\"\n"
        "table: .long 0xfffffff1; .byte 0, 0, 1, 8\n"
        "  .quad 1, 1, 0, names - table, units - table, files - table, values - table, functions - table\n"
        "names: .asciz \"main.total\"\n"
        "units: .long 0\n"
        "files: .asciz \"main.go\"\n"
        "values: .byte 0, 2, 64, 0,  2, 16, 1, 48, 0\n"
        "functions: .long 0, record - functions, 64, 0\n"
        "record: .long 0, 0, 0, 0, 1, 1, 1, 3, 0, 7; .byte 0, 0, 0, 4; .long 0, 0, 4, -1, -1, -1, 0\n"
        "inlined: .long 0, 0, 32, 9\n"
        ".data\n"
        "  .quad table, names; .fill 20, 8, 0; .quad total; .fill 17, 8, 0; .quad inlined\n"
        ".text\n");
#endif
