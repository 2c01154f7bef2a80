"""The derivative rules of each dialect. A dialect's module is imported when first needed."""
