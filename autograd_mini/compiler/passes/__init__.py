"""From a program to stages of work, in the loop IR of `ir`. None of these knows a processor.

simplify   removes repeated ops, and joins a sum of products into one
lower      turns ops into statements on flat buffers, and folds views into strides
partition  decides how threads share each statement
fuse       merges statements into loops
schedule   gathers the threads' pieces into stages
"""
