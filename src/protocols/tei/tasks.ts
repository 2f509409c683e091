export const ROUTE_OF = { embed: 'embed', rerank: 'rerank', classify: 'predict' } as const;

/** The key under `model_type` in `/info`. */
export const KIND_OF = { embed: 'embedding', rerank: 'reranker', classify: 'classifier' } as const;
