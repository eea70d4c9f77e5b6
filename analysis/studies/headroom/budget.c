#include "analysis/studies/headroom/budget.h"

#include <inttypes.h>
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

/* 18,000 x 0.1 must not round up to 1,801. */
static const double ROUNDING_GUARD = 1 - 1e-13;

static void set_watermarks(const PoolNeeds *needs, PoolBudget *budget)
{
    const int64_t reserve = budget->reserve_blocks;
    budget->watermarks_keep_working_set = reserve + needs->working_set_blocks < needs->pool_blocks;
    const int64_t low =
        reserve + (budget->watermarks_keep_working_set ? needs->working_set_blocks : 0);
    if (low == 0 || low >= needs->pool_blocks) {
        return;
    }
    /* A replica must be able to recover under its usual load. */
    const int64_t usual_room = needs->pool_blocks - needs->active_blocks - low;
    const int64_t room = usual_room > 0 ? usual_room : (needs->pool_blocks - low) / 2;
    budget->watermarks = (KvsimWatermarks){.low_blocks = low,
                                           .emergency_blocks = reserve / 2,
                                           .recovery_blocks = low + MIN(ceil_div(reserve, 2), room),
                                           .reaction_ns = s_to_ns(budget->window_s)};
}

PoolBudget budget_of(const PoolNeeds *needs, double window_s, int64_t burst_blocks)
{
    const double allowed = ceil((double)burst_blocks * needs->allowance * ROUNDING_GUARD);
    PoolBudget budget = {.window_s = window_s,
                         .burst_blocks = burst_blocks,
                         .baseline_blocks = needs->working_set_blocks + needs->active_blocks,
                         .reserve_blocks = burst_blocks + (int64_t)allowed};
    budget.slack_blocks = needs->pool_blocks - budget.baseline_blocks - budget.reserve_blocks;
    set_watermarks(needs, &budget);
    return budget;
}

double needs_usage_at(const PoolNeeds *needs, int64_t free_blocks)
{
    return 1 - (double)free_blocks / (double)needs->pool_blocks;
}

static void add_watermark(Arena *arena, const PoolNeeds *needs, const char *name, int64_t blocks,
                          cJSON *object)
{
    json_add_integer(arena, object, text_format(arena, "%s_blocks", name), blocks);
    json_add_number(arena, object, text_format(arena, "%s_usage", name),
                    needs_usage_at(needs, blocks));
}

void watermarks_to_json(Arena *arena, const PoolNeeds *needs, const PoolBudget *budget,
                        cJSON *object)
{
    const KvsimWatermarks *watermarks = &budget->watermarks;
    add_watermark(arena, needs, "low_water", watermarks->low_blocks, object);
    add_watermark(arena, needs, "emergency", watermarks->emergency_blocks, object);
    add_watermark(arena, needs, "recovery", watermarks->recovery_blocks, object);
    json_add_bool(arena, object, "keeps_working_set", budget->watermarks_keep_working_set);
    json_add_string(arena, object, "options",
                    text_format(arena,
                                "--low-water-blocks %" PRId64 " --emergency-blocks %" PRId64
                                " --recovery-blocks %" PRId64 " --reaction-time %gs",
                                watermarks->low_blocks, watermarks->emergency_blocks,
                                watermarks->recovery_blocks, budget->window_s));
}

static void add_size(Arena *arena, const PoolNeeds *needs, const char *name, int64_t blocks,
                     cJSON *object)
{
    json_add_integer(arena, object, text_format(arena, "%s_blocks", name), blocks);
    json_add_number(arena, object, text_format(arena, "%s_bytes", name),
                    (double)blocks * needs->block_bytes);
}

void budget_to_json(Arena *arena, const PoolNeeds *needs, const PoolBudget *budget, cJSON *object)
{
    json_add_number(arena, object, "window_s", budget->window_s);
    json_add_integer(arena, object, "burst_blocks", budget->burst_blocks);
    add_size(arena, needs, "baseline", budget->baseline_blocks, object);
    add_size(arena, needs, "reserve", budget->reserve_blocks, object);
    add_size(arena, needs, "slack", budget->slack_blocks, object);
    json_add_bool(arena, object, "fits", budget->slack_blocks >= 0);
    if (budget->watermarks.low_blocks > 0) {
        watermarks_to_json(arena, needs, budget, json_add_object(arena, object, "marks"));
    }
}
