/* A frame counter is saved to flash only once in many frames, yet no reboot brings an old value back (RFC 8613, B.1). */
#include <vestigia_law.h>

#define INTERVAL 1024

static uint32_t flash, counter, unsaved;

static void boot(void)
{
#ifdef BROKEN
	counter = flash + INTERVAL - 1;
#else
	counter = flash + INTERVAL;
#endif
	flash = counter;
	unsaved = 0;
}

static uint32_t take_number(void)
{
	if (unsaved == INTERVAL) {
		flash = counter;
		unsaved = 0;
	}
	unsaved++;
	return counter++;
}

int main(void)
{
	while (counter < 0xffff0000u) {
		if (nondet_bool())
			boot();
		else
			vestigia_unique(take_number());
	}
	return 0;
}
