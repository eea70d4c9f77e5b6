/* Written by `make validate`: a row for each Runtime, and a bar for each DeploymentKind. */
{{0.16, 0.38}, {0.16, 0.43}, {0.00, 0.00}, {0.00, 0.00}}, /* vllm */
{{0.21, 1.12}, {0.00, 0.00}, {0.21, 0.77}, {0.27, 0.87}}, /* sglang */
{{0.16, 0.57}, {0.17, 0.57}, {0.15, 0.50}, {0.23, 0.86}}, /* trtllm */
