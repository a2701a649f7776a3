"""The contract that resource types meet, and the generic types that most are built on."""
