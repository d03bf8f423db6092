"""Will a model work on Ascend, and if not, where does it break?"""
