/* 64-bit hashes that are the same on every machine. Not for secrets. */
#ifndef SIM_BASE_HASH_H
#define SIM_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* A bijection in which every input bit moves every output bit (SplitMix64's constants). */
static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* Extends a chain of values by one. */
static inline uint64_t hash_chain(uint64_t chain, uint64_t value)
{
    return hash_mix(chain * UINT64_C(0x9e3779b97f4a7c15) + value + UINT64_C(0x632be59bd9b4e019));
}

/* Never 0, which stands for "no name". */
static inline uint64_t hash_text(const char *text, size_t length)
{
    uint64_t chain = length;
    for (size_t i = 0; i < length; i++) {
        chain = hash_chain(chain, (unsigned char)text[i]);
    }
    return chain == 0 ? 1 : chain;
}

#endif
