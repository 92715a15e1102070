"""Threads, SIMD dispatch, interrupts, memory limits and progress."""
