"""A web service that compresses embeddings with a saved model.

DIMFOLD_MODEL=model.npz uvicorn service:app --app-dir docs/examples
curl localhost:8000/compress --json '{"embedding": [0.1, 0.2, 0.3]}'
"""

import os

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

import dimfold

# One projector serves every request: it is immutable and safe across threads.
project = dimfold.load(os.environ["DIMFOLD_MODEL"]).projector(normalize=True)
app = FastAPI()


class Vector(BaseModel):
    embedding: list[float]


@app.post("/compress")
async def compress(vector: Vector) -> Vector:
    # A projection takes microseconds, so it can run on the event loop.
    try:
        return Vector(embedding=project(vector.embedding).tolist())
    except ValueError as error:  # a wrong length, NaN or infinity
        raise HTTPException(422, str(error)) from error
