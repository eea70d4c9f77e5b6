/* BurstGPT. Version 2 adds the session and the elapsed time. */
#include "traces/reading/format.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "Timestamp", SECONDS},      {FIELD_PROMPT, "Request tokens", NO_UNIT},
    {FIELD_OUTPUT, "Response tokens", NO_UNIT}, {FIELD_SESSION, "Session ID", NO_UNIT},
    {FIELD_LATENCY, "Elapsed time", SECONDS},   {FIELD_MODEL, "Model", NO_UNIT},
    {FIELD_KIND, "Log Type", NO_UNIT},
};

const Format format_burstgpt = {
    .info = {"burstgpt", "BurstGPT v1 and v2 (CSV)", true},
    .signature = "Request tokens",
    COLUMNS(columns),
    .has_whole_seconds = true,
};
