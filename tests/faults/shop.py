"""A FastAPI app that pays through the library, for uvicorn to run in several workers."""

import os
from contextlib import asynccontextmanager

from fastapi import FastAPI

import tronplan


@asynccontextmanager
async def lifespan(app):
    async with tronplan.AsyncClient() as app.state.tron:
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/process")
async def process():
    return os.getpid()


@app.post("/payments")
async def pay(intent: dict):
    return (await app.state.tron.execute(intent, wait=False)).as_json()
