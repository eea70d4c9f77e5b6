#include "sim/policies/reuse/hazard.h"

#include <math.h>
#include <stdbool.h>

#include "sim/base/numbers.h"

/* Before any evidence, every bin is as likely as the next, so worth falls with age as in LRU. */
#define FIRST_RETURNS_PER_BIN 0.05F
/* In returns. Age is free to take any shape, while a trait must earn its say. */
#define FIRST_AGE_CONFIDENCE 0.5F
#define FIRST_TRAIT_CONFIDENCE 8.0F
#define KIN_SHARE 0.5F
#define MAX_SCALE 1e3F
#define MIN_SCALE 1e-6F
#define NEGLIGIBLE 0.01F
/* Traits get no say until the first share of what they claim has surely come true, and their whole
 * say from the second on. They start half right, on the evidence of a few returns. */
#define NO_TRUST_SHARE 0.2F
#define FULL_TRUST_SHARE 0.7F
#define FIRST_VARIANCE 4.0F
/* Without trust, close calls go as in LRU: the young get this much more, fading over some horizons.
 */
#define YOUTH_BONUS 0.5F
#define YOUTH_HORIZONS 16

enum {
    ON_PACE = TRAIT_LEVELS / 2, /* the level at which the age equals the pace */
    OVERDUE_DOUBLINGS = 3,
    TRUST_MEMORIES = 8, /* trust rests on all the bins together, so it can look further back */
    FACTORS = 1 + TRAIT_COUNT + PACE_COUNT
};

static void fill(Factor *factors, int32_t count, float scale, float confidence)
{
    for (int32_t i = 0; i < count; i++) {
        factors[i] = (Factor){scale, confidence};
    }
}

/* Two beliefs that every cache holds, and that evidence soon overrides: what was used often is
 * likelier to return, and what is long overdue is not. */
static void set_first_beliefs(Hazard *hazard)
{
    Factor *uses = hazard->traits[TRAIT_USES];
    for (int32_t level = 2; level < TRAIT_LEVELS; level++) {
        uses[level].scale = MIN(uses[level - 1].scale * 1.25F, MAX_SCALE);
    }
    Factor *gap = hazard->paces[PACE_GAP];
    for (int32_t level = ON_PACE + OVERDUE_DOUBLINGS; level < TRAIT_LEVELS; level++) {
        gap[level].scale = MAX(gap[level - 1].scale * 0.7F, 1 / MAX_SCALE);
    }
}

void hazard_init(Hazard *hazard, double memory)
{
    *hazard = (Hazard){.max_confidence = (float)memory, .known_bins = 1};
    const float confidence = MIN(FIRST_TRAIT_CONFIDENCE, hazard->max_confidence);
    fill(hazard->ages, AGE_BINS, FIRST_RETURNS_PER_BIN, FIRST_AGE_CONFIDENCE);
    fill(hazard->plain, AGE_BINS, FIRST_RETURNS_PER_BIN, FIRST_AGE_CONFIDENCE);
    hazard->variance = FIRST_VARIANCE;
    hazard->covariance = FIRST_VARIANCE / 2;
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        fill(hazard->traits[trait], TRAIT_LEVELS, 1, confidence);
    }
    for (int pace = 0; pace < PACE_COUNT; pace++) {
        fill(hazard->paces[pace], TRAIT_LEVELS, 1, confidence);
    }
    for (int32_t bin = 0; bin < AGE_BINS; bin++) {
        hazard->bin_s[bin] = (float)ns_to_s(age_bin_start_ns(bin + 1) - age_bin_start_ns(bin));
    }
    set_first_beliefs(hazard);
    hazard_review(hazard, 0);
}

int32_t age_bin_of(int64_t age_ns)
{
    const int32_t even = 2 * doublings(age_ns / age_bin_start_ns(1));
    if (even >= AGE_BINS) {
        return AGE_BINS - 1;
    }
    return even - (age_ns < age_bin_start_ns(even) && even > 0);
}

static int32_t pace_level(int32_t pace, int32_t bin)
{
    return pace == 0 ? 0 : (2 * ON_PACE + bin - pace + 1) / 2;
}

float hazard_scale(const Hazard *hazard, const Traits *traits)
{
    float scale = 1;
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        scale *= hazard->traits[trait][traits->levels[trait]].scale;
    }
    return scale;
}

static float returns_in_bin(const Hazard *hazard, const Traits *traits, float scale, int32_t bin)
{
    const int32_t known = MIN(bin, hazard->known_bins - 1);
    scale *= hazard->ages[known].scale;
    for (int pace = 0; pace < PACE_COUNT; pace++) {
        scale *= hazard->paces[pace][pace_level(traits->paces[pace], bin)].scale;
    }
    return hazard->trust * scale + (1 - hazard->trust) * hazard->plain[known].scale;
}

/* Multiplies by about e^step, with arithmetic that is the same on every machine. */
static void nudge(Factor *factor, float step)
{
    const float scale = step > 0 ? factor->scale * (1 + step) : factor->scale / (1 - step);
    factor->scale = MAX(MIN_SCALE, MIN(scale, MAX_SCALE));
}

/* A factor, and those beside it in its row that are its kin. */
typedef struct {
    Factor *factor;
    bool has_lower, has_higher;
} Place;

/* Kin follow a step in part, the less the more they know themselves. */
static void nudge_kin(Factor *kin, const Factor *factor, float surprise)
{
    nudge(kin, KIN_SHARE * surprise / MAX(factor->confidence, kin->confidence));
}

static Place place_in(Factor *row, int32_t level, bool ordered)
{
    return (Place){&row[level], ordered && level > 1,
                   ordered && level > 0 && level < TRAIT_LEVELS - 1};
}

/* A bin that nothing has reached yet starts from the one before it. */
static void reach_bin(Hazard *hazard, int32_t bin)
{
    for (; hazard->known_bins <= bin; hazard->known_bins++) {
        hazard->ages[hazard->known_bins].scale = hazard->ages[hazard->known_bins - 1].scale;
        hazard->plain[hazard->known_bins].scale = hazard->plain[hazard->known_bins - 1].scale;
    }
}

/* Scores the full forecast, `expected`, against the plain one, and then updates the plain one. */
static void learn_plainly(Hazard *hazard, const Passage *passage, float expected)
{
    Factor *plain = &hazard->plain[passage->bin];
    const float exposure = passage->weight * passage->waited;
    const float seen = passage->weight * passage->returned;
    const float plainly = plain->scale * exposure;
    const float mean = (plainly + expected) / 2 + MIN_SCALE;
    const float claim = (expected - plainly) / (mean * (1 + mean));
    const float fade = 1 - MIN(mean, 1) / (hazard->max_confidence * TRUST_MEMORIES);
    hazard->covariance = hazard->covariance * fade + claim * (seen - plainly);
    hazard->variance = hazard->variance * fade + claim * (expected - plainly);

    const float returns = plain->confidence + seen;
    plain->scale = MAX(returns / (plain->confidence / plain->scale + exposure), MIN_SCALE);
    plain->confidence = MIN(returns, hazard->max_confidence);
}

/* One Newton step of a Poisson regression, with the surprise shared out among the factors in
 * proportion to their doubt. */
void hazard_learn(Hazard *hazard, const Traits *traits, const Passage *passage)
{
    reach_bin(hazard, passage->bin);
    Place places[FACTORS] = {
        {&hazard->ages[passage->bin], passage->bin > 0, passage->bin < hazard->known_bins - 1}};
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        places[1 + trait] =
            place_in(hazard->traits[trait], traits->levels[trait], trait < TRAIT_FIRST_UNORDERED);
    }
    for (int pace = 0; pace < PACE_COUNT; pace++) {
        places[1 + TRAIT_COUNT + pace] =
            place_in(hazard->paces[pace], pace_level(traits->paces[pace], passage->bin), true);
    }
    float expected = passage->weight * passage->waited;
    float doubt = 0;
    for (const Place *place = places; place < places + FACTORS; place++) {
        expected *= place->factor->scale;
        doubt += 1 / place->factor->confidence;
    }
    learn_plainly(hazard, passage, expected);
    const float seen = passage->weight * passage->returned;
    const float surprise = (seen - expected) / (1 + doubt * MAX(expected, (seen + expected) / 2));
    const float evidence = expected / (1 + doubt * expected);
    for (const Place *place = places; place < places + FACTORS; place++) {
        Factor *factor = place->factor;
        nudge(factor, surprise / factor->confidence);
        if (place->has_lower) {
            nudge_kin(factor - 1, factor, surprise);
        }
        if (place->has_higher) {
            nudge_kin(factor + 1, factor, surprise);
        }
        factor->confidence = MIN(factor->confidence + evidence, hazard->max_confidence);
    }
}

void hazard_review(Hazard *hazard, int64_t horizon_ns)
{
    hazard->min_horizon_s = (float)ns_to_s(horizon_ns);
    const float standard_error = sqrtf(MAX(hazard->variance, 0));
    const float share = (hazard->covariance - standard_error) / MAX(hazard->variance, MIN_SCALE);
    hazard->trust = MAX(0, MIN((share - NO_TRUST_SHARE) / (FULL_TRUST_SHARE - NO_TRUST_SHARE), 1));
    const int32_t horizon_bin = age_bin_of(horizon_ns);
    float highest_rate = 0;
    int32_t peak = 0;
    for (int32_t bin = hazard->known_bins - 1; bin >= 0; bin--) {
        const float rate = hazard->plain[bin].scale / hazard->bin_s[bin];
        if (rate >= highest_rate) {
            highest_rate = rate;
            peak = bin;
        }
        hazard->due_bins[bin] = (uint8_t)MAX(peak, horizon_bin);
    }
    hazard->highest_rate = highest_rate;
}

/* About (1 - e^-returns) / returns: the share that waits, on average over a bin. */
static float mean_waiting_share(float returns)
{
    return 1 / (returns < 3 ? 1 + returns * (0.5F + returns * (1.0F / 12)) : returns + 0.25F);
}

int64_t hazard_age_by_ns(const Hazard *hazard, float share)
{
    float returned[AGE_BINS] = {0};
    float so_far = 0;
    for (int32_t bin = 0; bin < hazard->known_bins; bin++) {
        const float returns = hazard->plain[bin].scale;
        so_far += (1 - so_far) * (returns * mean_waiting_share(returns));
        returned[bin] = so_far;
    }
    int32_t bin = 0;
    while (bin < hazard->known_bins - 1 && returned[bin] < share * so_far) {
        bin++;
    }
    return age_bin_start_ns(bin + 1);
}

float hazard_worth(const Hazard *hazard, const Traits *traits, int64_t age_ns)
{
    const float scale = hazard_scale(hazard, traits);
    const int32_t first = age_bin_of(age_ns);
    const int32_t due = MAX(hazard->due_bins[first], traits->paces[PACE_GAP]);
    const int32_t last = MAX(first, hazard->known_bins - 1);
    const float left_s = (float)ns_to_s(age_bin_start_ns(first + 1) - age_ns);
    float share = MAX(left_s / hazard->bin_s[first], NEGLIGIBLE);
    float waiting = 1;
    float hits = 0;
    float held_s = 0;
    float best = 0;
    for (int32_t bin = first; bin <= last && waiting > NEGLIGIBLE; bin++) {
        const float returns = returns_in_bin(hazard, traits, scale, bin) * share;
        const float held = waiting * mean_waiting_share(returns);
        hits += held * returns;
        held_s += held * share * hazard->bin_s[bin];
        waiting -= held * returns;
        const float mean = hits / MAX(held_s, hazard->min_horizon_s);
        if (mean <= best && bin >= due) {
            break;
        }
        best = MAX(best, mean);
        share = 1;
    }
    const float youth_s = YOUTH_HORIZONS * hazard->min_horizon_s;
    const float youth = youth_s / (youth_s + (float)ns_to_s(age_ns + 1));
    return best * (1 + (1 - hazard->trust) * YOUTH_BONUS * youth);
}

float hazard_rate_by_age(const Hazard *hazard, int64_t age_ns)
{
    const int32_t first = MIN(age_bin_of(age_ns), hazard->known_bins - 1);
    const int32_t last = MIN(hazard->due_bins[first], hazard->known_bins - 1);
    float waiting = 1, hits = 0, held_s = 0, best = 0;
    for (int32_t bin = first; bin <= MAX(first, last); bin++) {
        const float returns = hazard->plain[bin].scale;
        const float held = waiting * mean_waiting_share(returns);
        hits += held * returns;
        held_s += held * hazard->bin_s[bin];
        waiting -= held * returns;
        best = MAX(best, hits / MAX(held_s, hazard->min_horizon_s));
    }
    return best;
}

float hazard_chance(const Hazard *hazard, const Traits *traits, int64_t from_ns, int64_t until_ns)
{
    const float scale = hazard_scale(hazard, traits);
    float returns = 0;
    for (int32_t bin = age_bin_of(from_ns);
         bin < hazard->known_bins && age_bin_start_ns(bin) < until_ns; bin++) {
        const int64_t within_ns =
            MIN(until_ns, age_bin_start_ns(bin + 1)) - MAX(from_ns, age_bin_start_ns(bin));
        returns += returns_in_bin(hazard, traits, scale, bin) * (float)ns_to_s(MAX(within_ns, 0)) /
                   hazard->bin_s[bin];
    }
    return returns * mean_waiting_share(returns);
}
