/* The chance that an idle prefix is used again, by its age and its traits, learned online.
 *
 * Ages fall in bins, two to a doubling. The returns expected in a bin are a product of factors: one
 * for the bin, one for each trait, and two that set the age against a time that the prefix itself
 * suggests. This is a Kaplan-Meier estimate with proportional hazards: a prefix counts in each bin
 * that it waited in, so those that have not returned yet bias nothing.
 *
 * Each factor has a confidence, which is the returns that it has been tested on. A rarely seen
 * trait stays near 1, that is, near the whole. Confidence is capped, so old evidence fades.
 * Where traits tell nothing they would only add noise, so they count as far as they have proved
 * better than age alone. */
#ifndef SIM_POLICIES_REUSE_HAZARD_H
#define SIM_POLICIES_REUSE_HAZARD_H

#include <stdint.h>

enum {
    AGE_BINS = 48, /* the first ends at 1/16 s, and the last starts after six days */
    TRAIT_LEVELS = 64
};

/* Level 0 means that the trait does not apply. Neighbouring levels above it are alike, except in
 * the traits from TRAIT_FIRST_UNORDERED on. */
typedef enum {
    TRAIT_USES,         /* how often it was used before: a conversation's turn */
    TRAIT_OPENING_SIZE, /* the prompt blocks that were new, if all of it was */
    TRAIT_ADDED_SIZE,   /* or those that were added to what had been used before */
    TRAIT_REUSED_SHARE, /* the prompt against its new blocks */
    TRAIT_OUTPUT,       /* the last answer's length */
    TRAIT_FIRST_UNORDERED,
    TRAIT_LEFT_BEHIND = TRAIT_FIRST_UNORDERED, /* a later prompt parted from it half way */
    TRAIT_TENANT,                              /* adapter and priority */
    TRAIT_COUNT
} Trait;

/* Times that a return may be in proportion to. */
typedef enum {
    PACE_OUTPUT, /* a long answer takes longer to read */
    PACE_GAP,    /* the prefix's earlier idle times */
    PACE_COUNT
} Pace;

typedef struct {
    uint8_t levels[TRAIT_COUNT];
    uint8_t paces[PACE_COUNT]; /* in half doublings, from 1 to TRAIT_LEVELS - 1; 0 is unknown */
} Traits;

typedef struct {
    float scale, confidence;
} Factor;

typedef struct {
    Factor ages[AGE_BINS];
    Factor traits[TRAIT_COUNT][TRAIT_LEVELS];
    Factor paces[PACE_COUNT][TRAIT_LEVELS];
    Factor plain[AGE_BINS]; /* the estimate by age alone */
    /* Each return is forecast both ways before it is learned. covariance / variance is the share of
     * the difference that came true, and sets the trust in traits, from 0 to 1. */
    float covariance, variance, trust;
    float bin_s[AGE_BINS]; /* widths */
    float max_confidence;
    int32_t known_bins; /* that some prefix has lived through */
    /* For each bin, where the rate is highest from then on. Past it, waiting longer seldom pays. */
    uint8_t due_bins[AGE_BINS];
    float min_horizon_s;
    float highest_rate; /* of any bin, by age alone */
} Hazard;

/* `memory` is about how many returns a factor is averaged over. */
void hazard_init(Hazard *hazard, double memory);

static inline int64_t age_bin_start_ns(int32_t bin)
{
    const int64_t sixteenth_s = 62500000;
    const int64_t times_root_two = 88388348;
    return bin <= 0 ? 0 : (bin % 2 == 1 ? sixteenth_s : times_root_two) << ((bin - 1) / 2);
}

int32_t age_bin_of(int64_t age_ns);

/* 0 for 0, and then one more for each doubling. */
static inline int32_t doublings(int64_t count)
{
    return count > 0 ? 64 - __builtin_clzll((uint64_t)count) : 0;
}

/* The product of the factors that do not depend on age. */
float hazard_scale(const Hazard *hazard, const Traits *traits);

/* One prefix's passage through one bin. */
typedef struct {
    int32_t bin;
    float waited;   /* share of the bin */
    float returned; /* share of its blocks */
    float weight;
} Passage;

void hazard_learn(Hazard *hazard, const Traits *traits, const Passage *passage);
/* Prepares for a batch of hazard_worth(). Whoever keeps a prefix commits its room for at least
 * `horizon_ns`, so a brief flurry of hits is spread over that long. */
void hazard_review(Hazard *hazard, int64_t horizon_ns);

/* The age by which this share of all returns has come. */
int64_t hazard_age_by_ns(const Hazard *hazard, float share);

/* Expected hits per block-second of keeping a prefix, over the horizon that makes this largest.
 * So one that is not due yet is worth what it will earn by the time it is. */
float hazard_worth(const Hazard *hazard, const Traits *traits, int64_t age_ns);

/* The same by age alone. */
float hazard_rate_by_age(const Hazard *hazard, int64_t age_ns);

/* The chance of a return between two ages, for a prefix that has reached the first. */
float hazard_chance(const Hazard *hazard, const Traits *traits, int64_t from_ns, int64_t until_ns);

#endif
