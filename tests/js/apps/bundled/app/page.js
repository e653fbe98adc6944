'use client';
import { useEffect } from 'react';
import { perform } from '../perform.mjs';

export default function Page() {
  useEffect(() => {
    globalThis.perform = perform;
  }, []);
  return null;
}
