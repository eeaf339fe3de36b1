"""Sparse polynomial zonotopes, and their images under a network. It follows Ladner and Althoff,
Automatic Abstraction Refinement in Neural Network Verification using Sensitivity Analysis (HSCC
2023).

The first pass is linear. Each later one raises orders in one layer, up to 5, and reuses the ranges
of the earlier ones. It gives up when six passes bring no claim nearer. It differs from them here:

- Products are merges of sorted monomials, as there, but polynomials go by Horner's rule.
- The budget limits each product to its largest pairs of terms, so linear terms are never given up
  to make room. A monomial has at most six unknowns.
- A polynomial's error comes from 257 samples, the bends, and a bound on the second derivative
  between them. Where a higher order does worse within the budget, the neuron keeps its line.
- A layer whose sums are mostly the errors of earlier layers waits until those are refined.
"""
