"""Support vector machines for many values of C and gamma at once.

`dual` states the problem. Each module imports only those after it: prediction, training, workspace,
decisions and reference, path, dual, newton, smo and factor, kernels, simd and linking.
"""
