"""The design level: reads Verifpal models, and decides their queries over real executions."""
