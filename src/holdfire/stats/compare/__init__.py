"""Comparing an earlier run, A, with a later one, B. Read the modules in this order.

cases gathers rows into cases, as the benchmark's rules say. matching pairs the cases and scores them on each measure.
changes tests each difference, and inconclusive finds what else fails the gate. findings puts those together.
"""
