"""The C that the harnesses of these tests share."""

from vestigia_nix.architectures import ARCHITECTURES

COMPILERS = {name: f"{each.debian_triple}-gcc" for name, each in ARCHITECTURES.items()}

PRELUDE = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "vestigia.h"
#define AUDITED __attribute__((noinline))
#define SECRET(name) uint32_t name = strtoul(argv[1], NULL, 10); vestigia_secret(&name, sizeof name)
static volatile uint8_t table[1 << 14] __attribute__((aligned(4096)));
static volatile uint32_t sink;
"""


def main(body):
    return f"int main(int argc, char **argv) {{ {body}; return 0; }}\n"
