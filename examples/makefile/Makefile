ARCH ?= $(shell uname -m)
CFLAGS ?= -O2 -Wall

ASSEMBLY := $(wildcard src/swap_$(ARCH).S)
OBJECTS := src/swap.o $(ASSEMBLY:.S=.o)
ifneq ($(ASSEMBLY),)
override CPPFLAGS += -DSWAP_ASSEMBLY=swap_$(ARCH)
endif

libswap.a: $(OBJECTS)
	$(AR) rcs $@ $^

# MARKS is the path of vestigia.c.
harness: test/harness.c libswap.a
	$(CC) $(CPPFLAGS) $(CFLAGS) -Isrc test/harness.c $(MARKS) libswap.a -o $@
