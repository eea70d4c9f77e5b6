/* The Azure LLM inference traces of 2023, 2024 and 2025: dates and lengths. */
#include "traces/reading/format.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "TIMESTAMP", NO_UNIT},
    {FIELD_PROMPT, "ContextTokens", NO_UNIT},
    {FIELD_OUTPUT, "GeneratedTokens", NO_UNIT},
};

const Format format_azure = {
    .info = {"azure", "Azure LLM inference traces, 2023 to 2025 (CSV)", true},
    .signature = "ContextTokens|GeneratedTokens",
    COLUMNS(columns),
};
