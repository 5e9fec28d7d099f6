"""Calls to SWF. The only code that uses aiobotocore, which it imports on first use.

A call is sent again only where that is safe. This package knows nothing of workflows as code.
"""
