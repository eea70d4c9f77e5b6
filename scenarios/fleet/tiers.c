#include "scenarios/fleet/tiers.h"

#include <math.h>
#include <string.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "sim/tiers/tier.h"

#define US INT64_C(1000)

enum {
    DRAM = 0 /* its place among the presets */
};

/* Round figures for common parts: a PCIe 4.0 x16 link, one PCIe 4.0 drive, and a pool of drives
 * behind 400 Gb/s. Prices are of the order of a cloud's, in US dollars. */
static const TierSpec PRESETS[] = {
    {.kind = "dram",
     .tier = {.latency_ns = 10 * US, .latency_p99_ns = 30 * US, .bandwidth_bytes_per_s = 25e9},
     .price_per_gib_month = 3},
    {.kind = "nvme",
     .tier = {.latency_ns = 100 * US,
              .latency_p99_ns = 500 * US,
              .bandwidth_bytes_per_s = 6e9,
              .iops = 1e6},
     .price_per_gib_month = 0.08,
     .link_price_per_month = 40},
    {.kind = "nvme-of",
     .tier = {.fleet_wide = true,
              .latency_ns = 200 * US,
              .latency_p99_ns = 1000 * US,
              .bandwidth_bytes_per_s = 45e9,
              .iops = 4e6},
     .price_per_gib_month = 0.1,
     .link_price_per_month = 40},
};

/* GPU servers commonly have twice their GPUs' memory, or 2 TiB for eight, of which the engines
 * need little. */
static const double SPARE_DRAM_PER_GPU_BYTE = 2, MAX_SPARE_DRAM_BYTES_PER_GPU = 192 * BYTES_PER_GIB;

static const char *const WRITE_POLICIES[] = {"through", "selective", "back", "none"};
static const char *const SCOPES[] = {"replica", "fleet"};

enum {
    LATENCY,
    LATENCY_P99,
    BANDWIDTH,
    IOPS,
    REPLICATION,
    PRICE,
    LINK_PRICE,
    INCLUDED,
    FAIL_AT,
    REBUILD,
    REBUILD_SHARE,
    WRITE,
    SCOPE,
    EVICTION,
    KEY_COUNT
};

static const char *const KEYS[KEY_COUNT] = {
    "latency",  "latency_p99", "bandwidth", "iops",          "replication", "price", "link_price",
    "included", "fail_at",     "rebuild",   "rebuild_share", "write",       "scope", "eviction"};

/* Of the keys before WRITE, which are numbers. */
static const struct {
    OptionType type;
    double min, max;
} RANGES[WRITE] = {
    [LATENCY] = {OPTION_TIME, 0, 1e6},
    [LATENCY_P99] = {OPTION_TIME, 0, 1e6},
    [BANDWIDTH] = {OPTION_BYTES, 1, MAX_SIZE_BYTES},
    [IOPS] = {OPTION_NUMBER, 0, 1e18},
    [REPLICATION] = {OPTION_INTEGER, 1, 64},
    [PRICE] = {OPTION_NUMBER, 0, 1e12},
    [FAIL_AT] = {OPTION_TIME, 0, 3e9},
    [REBUILD] = {OPTION_TIME, 1e-9, 3e9},
    [LINK_PRICE] = {OPTION_NUMBER, 0, 1e12},
    [INCLUDED] = {OPTION_BYTES, 0, MAX_SIZE_BYTES},
    [REBUILD_SHARE] = {OPTION_SHARE, 1e-6, 1},
};

const char *write_policy_name(KvsimWritePolicy policy)
{
    return WRITE_POLICIES[policy];
}

static bool collect_setting(Arena *arena, char *setting, const char **texts, KvsimError *error)
{
    char *equals = strchr(setting, '=');
    if (equals == NULL) {
        return FAIL(error, "write each setting as :key=value");
    }
    *equals = '\0';
    const size_t key = name_index(KEYS, KEY_COUNT, setting);
    if (key == KEY_COUNT) {
        Text known = {.arena = arena};
        for (size_t i = 0; i < KEY_COUNT; i++) {
            text_add(&known, "%s%s", i > 0 ? ", " : "", KEYS[i]);
        }
        return FAIL(error, "unknown setting \"%.80s\"; a tier takes %s", setting, known.bytes);
    }
    if (texts[key] != NULL) {
        return FAIL(error, "%s is set twice", KEYS[key]);
    }
    texts[key] = equals + 1;
    return true;
}

/* Replaces the values that have a text. */
static bool read_numbers(const char *const *texts, double *values, KvsimError *error)
{
    for (size_t key = 0; key < COUNT_OF(RANGES); key++) {
        if (texts[key] == NULL) {
            continue;
        }
        if (!quantity_parse(RANGES[key].type, texts[key], &values[key], error)) {
            error_prefix(error, "%s", KEYS[key]);
            return false;
        }
        if (values[key] < RANGES[key].min || values[key] > RANGES[key].max) {
            return FAIL(error, "%s must be from %g to %g", KEYS[key], RANGES[key].min,
                        RANGES[key].max);
        }
    }
    return true;
}

static bool apply_numbers(const char *const *texts, TierSpec *spec, KvsimError *error)
{
    KvsimTier *tier = &spec->tier;
    double values[WRITE] = {[LATENCY] = ns_to_s(tier->latency_ns),
                            [BANDWIDTH] = tier->bandwidth_bytes_per_s,
                            [IOPS] = tier->iops,
                            [REPLICATION] = 1,
                            [PRICE] = spec->price_per_gib_month,
                            [REBUILD] = 600,
                            [REBUILD_SHARE] = 0.5};
    if (texts[PRICE] == NULL) { /* a price that is set is the whole price, unless these are too */
        values[LINK_PRICE] = spec->link_price_per_month;
        values[INCLUDED] = spec->included_bytes;
    }
    if (!read_numbers(texts, values, error)) {
        return false;
    }
    if (texts[LATENCY_P99] == NULL) { /* a latency that is set has no tail unless that is too */
        values[LATENCY_P99] =
            texts[LATENCY] != NULL ? values[LATENCY] : ns_to_s(tier->latency_p99_ns);
    }
    if (values[LATENCY_P99] < values[LATENCY] ||
        (values[LATENCY] == 0 && values[LATENCY_P99] > 0)) {
        return FAIL(error, "latency is the median, so it must be above 0 and at most latency_p99");
    }
    if (texts[FAIL_AT] == NULL && (texts[REBUILD] != NULL || texts[REBUILD_SHARE] != NULL)) {
        return FAIL(error, "a rebuild follows a failure; add :fail_at=TIME");
    }
    tier->latency_ns = s_to_ns(values[LATENCY]);
    tier->latency_p99_ns = s_to_ns(values[LATENCY_P99]);
    tier->bandwidth_bytes_per_s = values[BANDWIDTH];
    tier->iops = values[IOPS];
    tier->replication = (int32_t)values[REPLICATION];
    tier->fail_ns = s_to_ns(values[FAIL_AT]);
    tier->rebuild_ns = texts[FAIL_AT] != NULL ? s_to_ns(values[REBUILD]) : 0;
    tier->rebuild_bandwidth_share = values[REBUILD_SHARE];
    spec->price_per_gib_month = values[PRICE];
    spec->link_price_per_month = values[LINK_PRICE];
    spec->included_bytes = values[INCLUDED];
    return true;
}

static bool apply_words(const char *const *texts, KvsimTier *tier, KvsimError *error)
{
    tier->eviction = texts[EVICTION];
    if (texts[WRITE] != NULL) {
        const size_t policy = name_index(WRITE_POLICIES, COUNT_OF(WRITE_POLICIES), texts[WRITE]);
        if (policy == COUNT_OF(WRITE_POLICIES)) {
            return FAIL(error, "write must be through, selective, back or none");
        }
        tier->write_policy = (KvsimWritePolicy)policy;
    }
    if (texts[SCOPE] != NULL) {
        const size_t scope = name_index(SCOPES, COUNT_OF(SCOPES), texts[SCOPE]);
        if (scope == COUNT_OF(SCOPES)) {
            return FAIL(error, "scope must be replica or fleet");
        }
        tier->fleet_wide = strcmp(SCOPES[scope], "fleet") == 0;
    }
    return true;
}

static TierSpec preset_on(const Hardware *hardware, size_t kind)
{
    TierSpec spec = PRESETS[kind];
    if (kind == DRAM && hardware->host_bytes_per_s > 0) {
        spec.tier.bandwidth_bytes_per_s = hardware->host_bytes_per_s;
    }
    const Deployment *deployment = &hardware->deployment;
    if (kind == DRAM && deployment->gpu != NULL) {
        const double per_gpu = SPARE_DRAM_PER_GPU_BYTE * (double)deployment->gpu->memory_bytes;
        spec.included_bytes = MIN(ceil(per_gpu / (16 * BYTES_PER_GIB)) * 16 * BYTES_PER_GIB,
                                  MAX_SPARE_DRAM_BYTES_PER_GPU) *
                              deployment->tensor_parallel_size * deployment->pipeline_parallel_size;
    }
    return spec;
}

double tier_cost_per_month(const TierSpec *spec)
{
    const double bought_bytes = MAX(0, (double)spec->tier.capacity_bytes - spec->included_bytes);
    const double links = spec->tier.capacity_bytes > 0 ? spec->tier.bandwidth_bytes_per_s / 1e9 : 0;
    return bought_bytes / BYTES_PER_GIB * spec->price_per_gib_month +
           links * spec->link_price_per_month;
}

static bool start_from_preset(char *const *pieces, size_t count, const Hardware *hardware,
                              TierSpec *spec, KvsimError *error)
{
    size_t kind = 0;
    while (kind < COUNT_OF(PRESETS) && strcmp(PRESETS[kind].kind, pieces[0]) != 0) {
        kind++;
    }
    if (kind == COUNT_OF(PRESETS) || count < 2) {
        return FAIL(error, "write KIND:SIZE, such as dram:512GiB; the kinds are dram, nvme and "
                           "nvme-of");
    }
    *spec = preset_on(hardware, kind);
    double bytes = 0;
    if (!quantity_parse(OPTION_BYTES, pieces[1], &bytes, error)) {
        return false;
    }
    if (bytes < 0 || bytes > MAX_SIZE_BYTES) {
        return FAIL(error, "the size must be from 0 to 1000PB");
    }
    spec->tier.capacity_bytes = (int64_t)bytes;
    return true;
}

bool tier_parse(Arena *arena, const char *text, const Hardware *hardware, TierSpec *spec,
                KvsimError *error)
{
    size_t count = 0;
    char **pieces = text_split(arena, text, ':', &count);
    const char *texts[KEY_COUNT] = {0};
    bool ok = start_from_preset(pieces, count, hardware, spec, error);
    for (size_t i = 2; ok && i < count; i++) {
        ok = collect_setting(arena, pieces[i], texts, error);
    }
    ok = ok && apply_numbers(texts, spec, error) && apply_words(texts, &spec->tier, error);
    if (!ok) {
        error_prefix(error, "--tier %.120s", text);
    }
    return ok;
}

static bool check_tier(Arena *arena, const KvsimConfig *config, const KvsimTier *tier,
                       KvsimError *error)
{
    if (config->tier_count > 0 && config->tiers[config->tier_count - 1].fleet_wide &&
        !tier->fleet_wide) {
        return FAIL(error, "it belongs to one replica, so name it before the fleet-wide tier");
    }
    Registry registry;
    PolicySpec policy;
    return tier->eviction == NULL ||
           (registry_load(arena, config->plugins, config->plugin_count, &registry, error) &&
            policy_spec_parse_eviction(arena, &registry, tier->eviction, &policy, error));
}

void tiers_note_unmeasured(Notes *notes)
{
    notes_add(notes, "No measurement has checked the timing of tiers.");
}

static void note_tier(const KvsimConfig *config, const TierSpec *spec, Notes *notes)
{
    const KvsimEngine *engine = &config->engine;
    const int64_t blocks = tier_capacity_blocks(&spec->tier, engine->block_bytes);
    const bool takes_swaps = engine->swap_on_preemption && config->tier_count == 0;
    if (blocks == 0) {
        if (spec->tier.capacity_bytes > 0) {
            notes_warn(notes,
                       "The %s tier has no room for one block of %lld bytes; give its size a "
                       "unit, as in %s:512GiB.",
                       spec->kind, (long long)engine->block_bytes, spec->kind);
        }
        return;
    }
    if (spec->tier.write_policy == KVSIM_WRITE_NONE && !takes_swaps) {
        notes_warn(notes,
                   "The %s tier stays empty: write=none suits only the first tier, under "
                   "--preemption-mode swap.",
                   spec->kind);
    } else if (spec->tier.write_policy == KVSIM_WRITE_THROUGH && !spec->tier.fleet_wide &&
               !takes_swaps && engine->enable_prefix_caching && blocks <= engine->kv_blocks) {
        notes_add(notes,
                  "The %s tier is no larger than the GPU's pool, so writing through fills it with "
                  "much the same blocks.",
                  spec->kind);
    }
    tiers_note_unmeasured(notes);
}

void tiers_assume_token_bytes(Scenario *scenario, Notes *notes)
{
    const bool moves_blocks =
        scenario_has(scenario, "tier") || scenario_is(scenario, "preemption-mode", "swap");
    if (moves_blocks && !scenario_has(scenario, "model") &&
        !scenario_has(scenario, "kv-bytes-per-token")) {
        scenario_default(scenario, "kv-bytes-per-token", "128KiB");
        notes_warn(notes, "Below the GPU, a token is taken to be 128 KiB, as in llama-3.1-8b; give "
                          "--model or --kv-bytes-per-token.");
    }
}

bool tiers_configure(Arena *arena, const Scenario *scenario, const Hardware *hardware,
                     KvsimConfig *config, Notes *notes, KvsimError *error)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, "tier", &count);
    if (count > KVSIM_MAX_TIERS) {
        return FAIL(error, "--tier is given %zu times; a stack has at most %d tiers", count,
                    KVSIM_MAX_TIERS);
    }
    for (size_t i = 0; i < count; i++) {
        TierSpec spec;
        if (!tier_parse(arena, items[i].text, hardware, &spec, error)) {
            return false;
        }
        if (!check_tier(arena, config, &spec.tier, error)) {
            error_prefix(error, "--tier %.120s", items[i].text);
            return false;
        }
        note_tier(config, &spec, notes);
        config->tiers[config->tier_count++] = spec.tier;
    }
    return true;
}

void tiers_add_swap_space(const Scenario *scenario, const Hardware *hardware, KvsimConfig *config,
                          Notes *notes)
{
    if (!config->engine.swap_on_preemption) {
        return;
    }
    if (config->tier_count > 0) {
        if (scenario_given(scenario, "swap-space")) {
            notes_warn(notes,
                       "--swap-space has no effect: requests are swapped to the first tier.");
        }
        return;
    }
    const double bytes = scenario_number(scenario, "swap-space") * hardware->gpus_per_replica;
    const KvsimTier dram = preset_on(hardware, DRAM).tier;
    config->tiers[config->tier_count++] =
        (KvsimTier){.capacity_bytes = (int64_t)MIN(bytes, MAX_SIZE_BYTES),
                    .latency_ns = dram.latency_ns,
                    .bandwidth_bytes_per_s = dram.bandwidth_bytes_per_s,
                    .write_policy = KVSIM_WRITE_NONE};
}
